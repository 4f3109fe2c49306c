"""The dispatch role. Start with `role`."""
