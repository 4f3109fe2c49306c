"""What `doctor` finds."""

from pydantic import BaseModel


class Check(BaseModel):
    name: str
    ok: bool
    # For a failure, the cause and the remedy.
    message: str


class Diagnosis(BaseModel):
    ok: bool
    checks: list[Check]
