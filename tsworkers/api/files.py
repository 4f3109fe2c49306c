"""Routes for the catalogue."""

from fastapi import APIRouter

router = APIRouter()
