"""Workgraphs, their transformations, and the permanent record of both."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSON, JSONB, UUID

from tsworkers.db.tables.columns import (
    CHURNING,
    NOW,
    Time,
    enum,
    metadata,
    reference,
    required,
    serial,
)
from tsworkers.model import statuses

Table(
    "workgraphs",
    metadata,
    # Advisory locks and wake-ups need a small integer; users get the UUID.
    serial("key", Integer),
    Column("id", UUID, nullable=False, unique=True),
    Column("name", Text, nullable=False, index=True),
    Column("label", Text),
    Column("type", Text),
    required("owner", Text),
    Column("origin", Text, nullable=False, index=True),
    required("fingerprint", JSON),
    required("created_at", Time, NOW),
    required("status", enum("workgraph_status", statuses.WorkgraphStatus), "'New'"),
    required("status_since", Time, NOW),
    Column("closing", enum("closing", statuses.Closing)),
    required("guard_suspended", Boolean, "false"),
    # Fences a hook's operations against whatever was decided while it ran.
    required("epoch", BigInteger, "0"),
    required("backend", Text),
    Column("slots", Integer),
    required("simulation", JSON),
    required("definition", JSON),
    required("hook_state", JSON, "'{}'"),
    required("plugins", JSON),
    # Empty if it had none, and null if that is not known.
    Column("inputs_file", Text),
    # The key of the first workgraph of its line.
    Column("line", Integer, nullable=False, server_default=sa.text("0"), index=True),
    Column("revision", JSON),
    # Whether it has yet to decide which jobs it takes over.
    required("planning", Boolean, "false"),
    # Why it is held until it is revised, if it is.
    Column("outdated", Text),
    Column("deletion", enum("deletion", statuses.Deletion)),
)

Table(
    "processes",
    metadata,
    Column("hash", Text, primary_key=True),
    required("process", JSON),
)

Table(
    "transformations",
    metadata,
    # Within a workgraph, ids run from upstream to downstream.
    serial("id", Integer),
    reference("workgraph_key", "workgraphs.key"),
    required("name", Text),
    required("status", enum("transformation_status", statuses.TransformationStatus), "'New'"),
    required("status_since", Time, NOW),
    Column("paused_by", enum("pauser", statuses.Pauser)),
    required("definition", JSON),
    required("feeder_name", Text),
    required("feeder_args", JSON),
    required("feeder_state", JSON, "'{}'"),
    Column("feeder_stopped_by", enum("stopper", statuses.Stopper)),
    # Fences a feed batch against any change made to the feeder from outside.
    required("feeder_epoch", BigInteger, "0"),
    required("requirements", JSON),
    # Every backend that may have one of its parcels, the current one first.
    required("backends", ARRAY(Text)),
    # How far its partners are indexed, and which of the transformations that it waits for had ended.
    required("wait_state", JSON, "'{}'"),
    required("hook_state", JSON, "'{}'"),
    required("plugins", JSON),
    # By role: what keeps it from going on until a person mends it.
    required("holds", JSONB, "'{}'"),
    # How many of its Done parcels were taken over, and whether more are planned.
    required("reused", BigInteger, "0"),
    required("taking_over", Boolean, "false"),
    # Whether archiving has copied what its jobs did into the tables of records.
    required("recorded", Boolean, "false"),
    sa.UniqueConstraint("workgraph_key", "name"),
    sa.CheckConstraint("(status = 'Paused') = (paused_by IS NOT NULL)", name="a_pause_has_a_maker"),
)

Table(
    "edges",
    metadata,
    reference("producer_id", "transformations.id", primary_key=True),
    reference("consumer_id", "transformations.id", primary_key=True, index=True),
    # Whether the consumer's packer waits on the producer, for `after` or for a partner.
    required("waits", Boolean),
)

Table(
    "actions",
    metadata,
    # Within a list, ids give the order.
    serial(),
    reference("workgraph_key", "workgraphs.key", index=True),
    reference("transformation_id", "transformations.id", nullable=True),
    required("list", enum("action_list", statuses.ActionList)),
    required("name", Text),
    required("args", JSON),
    Column("result", enum("action_result", statuses.ActionResult)),
    required("message", Text, "''"),
    required("state", JSON, "'{}'"),
    Column("forced_by", Text),
    # Fences a result against a reset or a force made while the action ran.
    required("epoch", BigInteger, "0"),
)

Table(
    "log",
    metadata,
    serial(),
    required("at", Time, NOW),
    reference("workgraph_key", "workgraphs.key"),
    reference("transformation_id", "transformations.id", nullable=True),
    required("author", Text),
    required("message", Text),
    Column("old_status", Text),
    Column("new_status", Text),
    Index("log_by_workgraph", "workgraph_key", "id"),
)

Table(
    "wakeups",
    metadata,
    Column("role", enum("role", statuses.Role), primary_key=True),
    # A workgraph's key for `steer`, otherwise a transformation's id.
    Column("subject", Integer, primary_key=True),
    required("wanted", BigInteger, "0"),
    required("served", BigInteger, "0"),
    Column("due_at", Time),
    Column("sent_at", Time),
    Column("not_before", Time),
    required("attempts", Integer, "0"),
    Column("error", Text),
    required("plugin_at_fault", Boolean, "false"),
    postgresql_with=CHURNING | {"fillfactor": 50},
)
