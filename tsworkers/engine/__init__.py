"""The engine: a package for each role, and the status transitions that they all use."""
