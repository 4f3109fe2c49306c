"""The dashboard's pages."""

from fastapi import FastAPI


def mount(app: FastAPI) -> None:
    """Serve the pages at `/`."""
