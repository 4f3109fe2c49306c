"""Records of past jobs, a revision's plan to take them over, and the files that it then shares."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSON, UUID

from tsworkers.db.tables.columns import LARGE, NOW, Time, metadata, place, required

# What archiving keeps of each Done parcel.
Table(
    "recorded_parcels",
    metadata,
    Column("transformation_id", Integer, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("reuses_id", BigInteger),
    required("input_count", Integer),
    Column("plan", JSON),
    Column("group_key", BigInteger),
    Column("packed_last", Boolean),
)

# And of each fed input that was Processed or Split, with the portions that it ended in.
Table(
    "recorded_inputs",
    metadata,
    Column("transformation_id", Integer, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    # The input that was fed: itself, unless it is a portion.
    required("root_id", BigInteger),
    # Null unless it was Processed.
    Column("parcel_id", BigInteger),
    required("hash", UUID),
    Column("lfn", Text),
    required("lfn_size", BigInteger),
    required("events", BigInteger),
    required("descriptor", JSON),
    Column("mask", ARRAY(Text)),
    place(),
)

# A job that is to be taken over once its inputs have been fed.
Table(
    "planned_parcels",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    required("transformation_id", Integer),
    Column("reuses_id", BigInteger, nullable=False, index=True),
    required("hashes", ARRAY(UUID)),
    Column("plan", JSON),
    Column("group_key", BigInteger),
    Column("packed_last", Boolean),
    required("outputs", JSON),
    postgresql_with=LARGE,
)

Table(
    "planned_inputs",
    metadata,
    Column("transformation_id", Integer, primary_key=True),
    Column("hash", UUID, primary_key=True),
    required("parcel_id", BigInteger),
    # Whether it is its parcel's first input.
    required("leads", Boolean),
    # False if the packer gets it, and the job is taken over only if it makes the same parcel.
    required("withheld", Boolean),
    # If it is to be split: its children's rows.
    Column("portions", JSON),
    postgresql_with=LARGE,
)

# Inputs whose files the line has removed. No feeder finds them, but they count as fed.
Table(
    "carried_inputs",
    metadata,
    Column("transformation_id", Integer, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    required("lfn", Text),
    required("lfn_size", BigInteger),
    required("descriptor", JSON),
    place(),
)

# A stream's entries for files that another workgraph's job made.
Table(
    "reused_files",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("file_id", BigInteger, primary_key=True, index=True),
    required("parcel_id", BigInteger),
    Column("name", Text),
    # Of a `--remaining` revision: an earlier workgraph delivers it, and this one does not.
    required("delivered_before", Boolean),
    # Whether `--keep` let it stand although its step had changed.
    required("kept", Boolean),
    place(),
    Index(
        "reused_files_by_name",
        "name",
        "stream_id",
        unique=True,
        postgresql_where=sa.text("name IS NOT NULL"),
    ),
    postgresql_with=LARGE,
)

# A restored file keeps its row, which tells `run` that something has changed.
Table(
    "withdrawals",
    metadata,
    Column("file_id", BigInteger, primary_key=True, autoincrement=False),
    required("withdrawn", Boolean),
    Column("reason", Text),
    required("author", Text),
    required("at", Time, NOW),
)
