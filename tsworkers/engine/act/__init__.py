"""The act role. Start with `role`."""
