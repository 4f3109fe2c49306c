"""The pack role. Start with `role`."""
