"""The feed role. Start with `role`."""
