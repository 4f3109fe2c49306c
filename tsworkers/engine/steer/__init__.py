"""The steer role. Start with `role`."""
