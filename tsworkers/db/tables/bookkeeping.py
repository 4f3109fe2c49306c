"""Inputs, parcels, outputs and their counters."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSON, UUID

from tsworkers.db.tables.columns import (
    CHURNING,
    LARGE,
    NOW,
    Time,
    enum,
    metadata,
    place,
    reference,
    required,
    serial,
)
from tsworkers.model import statuses

Table(
    "streams",
    metadata,
    serial("id", Integer),
    reference("transformation_id", "transformations.id"),
    required("name", Text),
    # Numbers are handed out under this row's lock, so they commit in order and without gaps.
    required("last_number", BigInteger, "0"),
    sa.UniqueConstraint("transformation_id", "name"),
)

Table(
    "borrowed_streams",
    metadata,
    reference("workgraph_key", "workgraphs.key", primary_key=True),
    # The name by which the borrower knows it.
    Column("path", Text, primary_key=True),
    reference("stream_id", "streams.id", index=True),
    required("delivered", Boolean),
)

Table(
    "shared_inputs",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("lfn", Text),
    required("lfn_size", BigInteger),
    required("descriptor", JSON),
    place(),
)

# A join's index of the partners that have come.
Table(
    "partners",
    metadata,
    required("transformation_id", Integer),
    required("key", BigInteger),
    required("parameter", Text),
    required("identity", Text),
    Column("lfn", Text),
    required("lfn_size", BigInteger),
    required("descriptor", JSON),
    place(),
    Index("partners_by_key", "transformation_id", "key"),
)

# Keys that inputs may be waiting for, until the waiting transformation's next pack.
Table(
    "releases",
    metadata,
    Column("transformation_id", Integer, nullable=False, index=True),
    required("key", BigInteger),
    postgresql_with=CHURNING,
)

Table(
    "inputs",
    metadata,
    serial(),
    Column("parcel_id", BigInteger),
    Column("parent_id", BigInteger),
    Column("retry_group", BigInteger),
    Column("delayed_until", Time),
    # The key whose release ends the delay early.
    Column("awaits", BigInteger),
    # Set only where some other transformation will look this file up.
    Column("file_key", BigInteger),
    required("lfn_size", BigInteger),
    required("events", BigInteger),
    required("hash", UUID),
    required("transformation_id", Integer),
    required("status", enum("input_status", statuses.InputStatus)),
    required("error_count", Integer, "0"),
    required("lost_count", Integer, "0"),
    required("memory_doublings", sa.SmallInteger, "0"),
    required("time_doublings", sa.SmallInteger, "0"),
    # What its memory doublings start from, if that is more than its step asks for.
    required("memory_base_mb", Integer, "0"),
    Column("failure", enum("failure", statuses.Failure)),
    Column("lfn", Text),
    required("descriptor", JSON),
    Column("mask", ARRAY(Text)),
    Column("reason", Text),
    # Null where its id gives the order.
    place(),
    # Feeding an input twice adds it once. Negated, so that a look-up can use no other index: on
    # stale statistics the planner would as soon read a whole transformation for each hash.
    Index("inputs_by_identity", sa.text("(-transformation_id)"), "hash", unique=True),
    Index("inputs_by_status", "transformation_id", "status", "id"),
    Index("inputs_by_file", "file_key", postgresql_where=sa.text("file_key IS NOT NULL")),
    Index("inputs_by_parent", "parent_id", postgresql_where=sa.text("parent_id IS NOT NULL")),
    Index("inputs_added_by_hand", "transformation_id", postgresql_where=sa.text("mask = '{}'")),
    Index("inputs_waiting", "awaits", postgresql_where=sa.text("awaits IS NOT NULL")),
    Index(
        "inputs_delayed",
        "transformation_id",
        "delayed_until",
        postgresql_where=sa.text("delayed_until IS NOT NULL"),
    ),
    Index(
        "inputs_to_retry",
        "transformation_id",
        "retry_group",
        postgresql_where=sa.text("retry_group IS NOT NULL"),
    ),
    sa.CheckConstraint(
        "status NOT IN ('Assigned', 'Processed', 'Failed') OR parcel_id IS NOT NULL",
        name="a_claimed_input_has_a_parcel",
    ),
    sa.CheckConstraint(
        "status = 'Unassigned' OR (delayed_until IS NULL AND retry_group IS NULL)",
        name="only_the_pool_waits",
    ),
    postgresql_with=LARGE,
)

Table(
    "parcels",
    metadata,
    serial(),
    required("transformation_id", Integer),
    required("status", enum("parcel_status", statuses.ParcelStatus)),
    required("status_since", Time, NOW),
    required("created_at", Time, NOW),
    required("input_ids", ARRAY(BigInteger)),
    Column("recovers_id", BigInteger),
    # The partners and the destination that its packer chose, if any.
    Column("plan", JSON),
    Column("backend", Text),
    Column("token", Text),
    Column("storage", Text),
    # Whether the backend is known to have the job that the token tags.
    required("accepted", Boolean, "false"),
    required("cancelling", Boolean, "false"),
    Column("reason", Text),
    Column("usage", JSON),
    Column("kept", ARRAY(Text)),
    Column("log_tail", Text),
    # Of the files that it kept, a user job's outputs, with their versions.
    Column("kept_outputs", JSON),
    # Set if its packer named its group.
    Column("group_key", BigInteger),
    # Of one that was taken over: the parcel whose job did the work.
    Column("reuses_id", BigInteger),
    # Whether its packer had seen the whole pool, and so may have packed it short.
    Column("packed_last", Boolean),
    Index("parcels_by_group", "group_key", postgresql_where=sa.text("group_key IS NOT NULL")),
    Index("parcels_by_status", "transformation_id", "status", "id"),
    sa.CheckConstraint(
        "status NOT IN ('Reserved', 'Assigned', 'Completing') OR token IS NOT NULL",
        name="a_submission_is_tagged",
    ),
    postgresql_with=LARGE,
)


def _counter_columns(*, primary_key: bool) -> list[Column[Any]]:
    return [
        Column("transformation_id", Integer, nullable=False, primary_key=primary_key),
        Column("entity", Text, nullable=False, primary_key=primary_key),
        Column("status", Text, nullable=False, primary_key=primary_key),
        *(required(name, BigInteger) for name in ("count", "size", "events")),
    ]


Table("counters", metadata, *_counter_columns(primary_key=True), postgresql_with=CHURNING)

# Writers append here, so that they never wait for each other on a counter's row.
Table(
    "counter_journal",
    metadata,
    *_counter_columns(primary_key=False),
    Index("counter_journal_by_transformation", "transformation_id"),
    postgresql_with=CHURNING,
)
