"""The HTTP API. Each route is a few lines that call an operation."""
