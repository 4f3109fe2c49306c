"""The built-in feeders."""
