"""The complete role. Start with `role`."""
