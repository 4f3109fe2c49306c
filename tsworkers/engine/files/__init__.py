"""Registering, pinning and checking stored files, for use by several roles."""
