"""Routes for user jobs."""

from fastapi import APIRouter

router = APIRouter()
