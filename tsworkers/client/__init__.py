"""The typed Python client of the HTTP API."""

from tsworkers.client.client import Client

__all__ = ["Client"]
