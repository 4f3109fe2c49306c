"""Who may call the API."""

from sqlalchemy import Column, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY

from tsworkers.db.tables.columns import NOW, Time, metadata, required, serial

Table(
    "tokens",
    metadata,
    serial(),
    # The secret itself is never stored, so a backup lets nobody in.
    Column("hash", Text, nullable=False, unique=True),
    required("name", Text),
    required("roles", ARRAY(Text)),
    required("created_by", Text),
    required("created_at", Time, NOW),
    required("expires_at", Time),
    Column("revoked_at", Time),
)
