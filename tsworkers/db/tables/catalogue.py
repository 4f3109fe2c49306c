"""The built-in catalogue."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from tsworkers.db.tables.columns import LARGE, Time, metadata, required, serial


class Xid8(sa.types.UserDefinedType[int]):
    cache_ok = True

    def get_col_spec(self, **_: object) -> str:
        return "xid8"


Table(
    "files",
    metadata,
    serial(),
    # No output is registered twice.
    Column("lfn", Text(collation="C"), nullable=False, unique=True),
    required("size", BigInteger),
    Column("checksum", Text),
    required("metadata", JSONB, "'{}'"),
    Column("parents", ARRAY(BigInteger)),
    Column("stream_id", Integer),
    Column("number", BigInteger),
    Column("parcel_id", BigInteger),
    Column("removed_at", Time),
    # Unlike an id or a time, this tells a reader which rows may still commit late.
    required("registered_in", Xid8(), "pg_current_xact_id()"),
    Index("files_by_stream", "stream_id", "id", postgresql_where=sa.text("stream_id IS NOT NULL")),
    postgresql_with=LARGE,
)

Table(
    "replicas",
    metadata,
    Column("file_id", BigInteger, primary_key=True),
    Column("storage", Text, primary_key=True),
    # Null where it is the LFN, as for every output.
    Column("path", Text),
    # Committed before the bytes are deleted, so the catalogue never promises a missing file.
    required("going", Boolean, "false"),
)
