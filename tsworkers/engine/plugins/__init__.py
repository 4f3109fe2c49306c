"""Calling plugins, and the read-only services that they are given."""
