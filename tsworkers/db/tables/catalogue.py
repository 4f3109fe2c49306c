"""The built-in catalogue."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import JSON, JSONB

from tsworkers.db.tables.columns import LARGE, Time, metadata, place, reference, required, serial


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
    # Of a file registered in place: its original's. With the size, it tells versions apart.
    Column("stamp", Text),
    Column("executable", Boolean),
    # An output's place in its stream, which its secondary files share.
    Column("stream_id", Integer),
    Column("number", BigInteger),
    Column("parcel_id", BigInteger),
    # What the next step's input inherits. Null unless it is an output, and for a secondary file.
    Column("descriptor", JSON),
    # What `dirac:Name` made of it.
    Column("name", Text),
    Column("removed_at", Time),
    # Unlike an id or a time, this tells a reader which rows may still commit late.
    required("registered_in", Xid8(), "pg_current_xact_id()"),
    place(),
    # An output's CWL `format`.
    Column("format", Text),
    Index(
        "files_by_stream", "stream_id", "number", postgresql_where=sa.text("stream_id IS NOT NULL")
    ),
    Index(
        "files_by_name",
        "name",
        "stream_id",
        unique=True,
        postgresql_where=sa.text("name IS NOT NULL"),
    ),
    Index("files_by_registration", "registered_in", "id"),
    postgresql_with=LARGE,
)

Table(
    "replicas",
    metadata,
    Column("file_id", BigInteger, primary_key=True),
    Column("storage", Text, primary_key=True),
    # Null where it is the LFN, as for every output.
    Column("path", Text),
    # False while its bytes are being written or deleted.
    required("available", Boolean, "true"),
    # Its modification time or its object's tag, when it last held the file's bytes.
    Column("stamp", Text),
    # Whether a data transformation made it.
    required("copied", Boolean, "false"),
)

# The version of each outside file that a workgraph works with. The catalogue may move on to another.
Table(
    "pins",
    metadata,
    # A Directory constant's ends in `/`, and is not in the catalogue.
    Column("lfn", Text(collation="C"), primary_key=True),
    Column("workgraph_key", Integer, primary_key=True, index=True),
    # 0, or the transformation for which an operator accepted another version.
    Column("transformation_id", Integer, primary_key=True),
    required("size", BigInteger),
    Column("stamp", Text),
    Column("checksum", Text),
    Column("secondary", JSONB),
    # A Directory's storage element and path.
    Column("location", JSON),
    # The transformation that was to be fed this file when it was submitted, until it is.
    Column("awaited_by", Integer),
    # This parcel and those before it may have read another version.
    required("since_parcel", BigInteger, "0"),
    Index("pins_of_folders", "lfn", postgresql_where=sa.text("location IS NOT NULL")),
    Index("pins_awaited", "awaited_by", postgresql_where=sa.text("awaited_by IS NOT NULL")),
    postgresql_with=LARGE,
)

# Those that have been marked. One of them that is found empty is not mounted.
Table(
    "storage_elements",
    metadata,
    Column("name", Text, primary_key=True),
    Column("url", Text, primary_key=True),
)

Table(
    "ancestry",
    metadata,
    Column("file_id", BigInteger, primary_key=True),
    Column("parent_id", BigInteger, primary_key=True, index=True),
)

Table(
    "transfer_counters",
    metadata,
    reference("transformation_id", "transformations.id", primary_key=True),
    Column("storage", Text, primary_key=True),
    required("files", BigInteger),
    required("bytes", BigInteger),
)
