"""The built-in packers."""
