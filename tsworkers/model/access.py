"""Who is asking, and what they may do."""

import getpass
import os
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field

from tsworkers.model.errors import Refused
from tsworkers.model.hints import Strict

DAY_SECONDS = 24 * 3600

Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=100)]


class Rank(StrEnum):
    """The built-in roles. Each includes those before it; any other role is one that signs off."""

    VIEWER = "viewer"
    SUBMITTER = "submitter"
    OPERATOR = "operator"
    ADMIN = "admin"


class Unauthenticated(Refused):
    """The request carries no token that is valid."""


class Forbidden(Refused):
    """The caller lacks a role."""


class Caller(BaseModel):
    name: str
    roles: list[str]

    def holds(self, role: str) -> bool:
        """Whether the caller has a role. All are viewers; an admin can issue any token, so has all."""
        ranks: list[str] = list(Rank)
        granting = ranks[ranks.index(role) :] if role in ranks else [role, Rank.ADMIN]
        return role == Rank.VIEWER or any(held in granting for held in self.roles)

    def require(self, role: str, what: str = "This") -> None:
        if not self.holds(role):
            raise Forbidden(
                f"{what} needs the role '{role}', and {self.name} has only: "
                f"{', '.join(self.roles)}. Ask an admin for a token that has it."
            )


def account_name() -> str:
    """The name of a caller who needs no token."""
    # A container's user need not have one.
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid {os.getuid()}"


class TokenRequest(Strict):
    name: Name = Field(description="Whose it is: the owner of workgraphs and the author in logs.")
    roles: list[Name] = Field(min_length=1, max_length=100)
    expires_in: int = Field(90 * DAY_SECONDS, gt=0, le=3650 * DAY_SECONDS, description="Seconds.")


class Token(Caller):
    id: int
    created_by: str
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None


class IssuedToken(Token):
    secret: str = Field(description="Shown this once: only its hash is stored.")
