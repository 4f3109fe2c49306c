"""The schema. Migrations and schema/tsworkers.sql are tested against it.

Tables with a row per input or parcel have no foreign keys, which would cost a fifth of the write
rate; `tsworkers audit` checks those links instead.
"""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSON, JSONB, UUID

from tsworkers.model import statuses

metadata = sa.MetaData()
Time = sa.DateTime(timezone=True)
NOW = "clock_timestamp()"

# Vacuumed after a fixed number of dead rows, however large the table.
_CHURNING = {"autovacuum_vacuum_scale_factor": 0, "autovacuum_vacuum_threshold": 5000}
_LARGE = {"autovacuum_vacuum_scale_factor": 0.05, "autovacuum_analyze_scale_factor": 0.05}


def _enum(name: str, values: type[StrEnum]) -> sa.Enum:
    return sa.Enum(*(value.value for value in values), name=name, metadata=metadata)


def _required(name: str, type_: Any, default: str | None = None) -> Column[Any]:
    return Column(name, type_, nullable=False, server_default=sa.text(default) if default else None)


def _serial(name: str = "id", type_: Any = BigInteger) -> Column[int]:
    return Column(name, type_, sa.Identity(), primary_key=True)


def _reference(name: str, target: str, *, nullable: bool = False, **options: Any) -> Column[int]:
    return Column(name, Integer, sa.ForeignKey(target), nullable=nullable, **options)


Table(
    "workgraphs",
    metadata,
    # Advisory locks and wake-ups need a small integer; users get the UUID.
    _serial("key", Integer),
    Column("id", UUID, nullable=False, unique=True),
    Column("name", Text, nullable=False, index=True),
    Column("label", Text),
    Column("type", Text),
    _required("owner", Text),
    Column("origin", Text, nullable=False, index=True),
    _required("fingerprint", JSON),
    _required("created_at", Time, NOW),
    _required("status", _enum("workgraph_status", statuses.WorkgraphStatus), "'New'"),
    _required("status_since", Time, NOW),
    Column("closing", _enum("closing", statuses.Closing)),
    _required("guard_suspended", Boolean, "false"),
    # Fences a hook's operations against whatever was decided while it ran.
    _required("epoch", BigInteger, "0"),
    _required("backend", Text),
    Column("slots", Integer),
    _required("simulation", JSON),
    _required("definition", JSON),
    _required("hook_state", JSON, "'{}'"),
    _required("plugins", JSON),
)

Table(
    "processes",
    metadata,
    Column("hash", Text, primary_key=True),
    _required("process", JSON),
)

Table(
    "transformations",
    metadata,
    # Within a workgraph, ids run from upstream to downstream.
    _serial("id", Integer),
    _reference("workgraph_key", "workgraphs.key"),
    _required("name", Text),
    _required("status", _enum("transformation_status", statuses.TransformationStatus), "'New'"),
    _required("status_since", Time, NOW),
    Column("paused_by", _enum("pauser", statuses.Pauser)),
    _required("definition", JSON),
    _required("feeder_name", Text),
    _required("feeder_args", JSON),
    _required("feeder_state", JSON, "'{}'"),
    Column("feeder_stopped_by", _enum("stopper", statuses.Stopper)),
    # Fences a feed batch against any change made to the feeder from outside.
    _required("feeder_epoch", BigInteger, "0"),
    _required("requirements", JSON),
    _required("hook_state", JSON, "'{}'"),
    _required("plugins", JSON),
    sa.UniqueConstraint("workgraph_key", "name"),
    sa.CheckConstraint("(status = 'Paused') = (paused_by IS NOT NULL)", name="a_pause_has_a_maker"),
)

Table(
    "edges",
    metadata,
    _reference("producer_id", "transformations.id", primary_key=True),
    _reference("consumer_id", "transformations.id", primary_key=True, index=True),
)

Table(
    "streams",
    metadata,
    _serial("id", Integer),
    _reference("transformation_id", "transformations.id"),
    _required("name", Text),
    # Numbers are handed out under this row's lock, so they commit in order and without gaps.
    _required("last_number", BigInteger, "0"),
    sa.UniqueConstraint("transformation_id", "name"),
)

Table(
    "outputs",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("lfn", Text),
    _required("lfn_size", BigInteger),
    _required("descriptor", JSON),
    # Null in the stream of a shared workgraph input.
    Column("parcel_id", BigInteger),
)

Table(
    "inputs",
    metadata,
    _serial(),
    Column("parcel_id", BigInteger),
    Column("parent_id", BigInteger),
    Column("retry_group", BigInteger),
    Column("delayed_until", Time),
    _required("lfn_size", BigInteger),
    _required("events", BigInteger),
    _required("hash", UUID),
    _required("transformation_id", Integer),
    _required("status", _enum("input_status", statuses.InputStatus)),
    _required("error_count", Integer, "0"),
    _required("lost_count", Integer, "0"),
    Column("failure", _enum("failure", statuses.Failure)),
    Column("lfn", Text),
    _required("descriptor", JSON),
    Column("mask", ARRAY(Text)),
    Column("reason", Text),
    # Feeding an input twice adds it once.
    sa.UniqueConstraint("transformation_id", "hash"),
    Index("inputs_by_status", "transformation_id", "status", "id"),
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
    postgresql_with=_LARGE,
)

Table(
    "parcels",
    metadata,
    _serial(),
    # Null for a user job.
    Column("transformation_id", Integer),
    _required("status", _enum("parcel_status", statuses.ParcelStatus)),
    _required("status_since", Time, NOW),
    _required("created_at", Time, NOW),
    _required("input_ids", ARRAY(BigInteger)),
    Column("recovers_id", BigInteger),
    Column("token", Text),
    Column("storage", Text),
    # Whether the backend is known to have the job that the token tags.
    _required("accepted", Boolean, "false"),
    _required("cancelling", Boolean, "false"),
    Column("reason", Text),
    Column("usage", JSON),
    Column("kept", ARRAY(Text)),
    Column("log_tail", Text),
    Index("parcels_by_status", "transformation_id", "status", "id"),
    sa.CheckConstraint(
        "status NOT IN ('Reserved', 'Assigned', 'Completing') OR token IS NOT NULL",
        name="a_submission_is_tagged",
    ),
    postgresql_with=_LARGE,
)


def _counter_columns(*, primary_key: bool) -> list[Column[Any]]:
    return [
        Column("transformation_id", Integer, nullable=False, primary_key=primary_key),
        Column("entity", Text, nullable=False, primary_key=primary_key),
        Column("status", Text, nullable=False, primary_key=primary_key),
        *(_required(name, BigInteger) for name in ("count", "size", "events")),
    ]


Table("counters", metadata, *_counter_columns(primary_key=True), postgresql_with=_CHURNING)

# Writers append here, so that they never wait for each other on a counter's row.
Table(
    "counter_journal",
    metadata,
    *_counter_columns(primary_key=False),
    Index("counter_journal_by_transformation", "transformation_id"),
    postgresql_with=_CHURNING,
)

Table(
    "actions",
    metadata,
    # Within a list, ids give the order.
    _serial(),
    _reference("workgraph_key", "workgraphs.key", index=True),
    _reference("transformation_id", "transformations.id", nullable=True),
    _required("list", _enum("action_list", statuses.ActionList)),
    _required("name", Text),
    _required("args", JSON),
    Column("result", _enum("action_result", statuses.ActionResult)),
    _required("message", Text, "''"),
    _required("state", JSON, "'{}'"),
    Column("forced_by", Text),
    # Fences a result against a reset or a force made while the action ran.
    _required("epoch", BigInteger, "0"),
)

Table(
    "log",
    metadata,
    _serial(),
    _required("at", Time, NOW),
    _reference("workgraph_key", "workgraphs.key"),
    _reference("transformation_id", "transformations.id", nullable=True),
    _required("author", Text),
    _required("message", Text),
    Column("old_status", Text),
    Column("new_status", Text),
    Index("log_by_workgraph", "workgraph_key", "id"),
)

Table(
    "wakeups",
    metadata,
    Column("role", _enum("role", statuses.Role), primary_key=True),
    # A workgraph's key for `steer`, otherwise a transformation's id.
    Column("subject", Integer, primary_key=True),
    _required("wanted", BigInteger, "0"),
    _required("served", BigInteger, "0"),
    Column("due_at", Time),
    Column("sent_at", Time),
    Column("not_before", Time),
    _required("attempts", Integer, "0"),
    Column("error", Text),
    _required("plugin_at_fault", Boolean, "false"),
    postgresql_with=_CHURNING | {"fillfactor": 50},
)


class Xid8(sa.types.UserDefinedType[int]):
    cache_ok = True

    def get_col_spec(self, **_: object) -> str:
        return "xid8"


Table(
    "files",
    metadata,
    _serial(),
    # No output is registered twice.
    Column("lfn", Text(collation="C"), nullable=False, unique=True),
    _required("size", BigInteger),
    Column("checksum", Text),
    _required("metadata", JSONB, "'{}'"),
    Column("parents", ARRAY(BigInteger)),
    Column("stream_id", Integer),
    Column("number", BigInteger),
    Column("parcel_id", BigInteger),
    Column("removed_at", Time),
    # Unlike an id or a time, this tells a reader which rows may still commit late.
    _required("registered_in", Xid8(), "pg_current_xact_id()"),
    Index("files_by_stream", "stream_id", "id", postgresql_where=sa.text("stream_id IS NOT NULL")),
    postgresql_with=_LARGE,
)

Table(
    "replicas",
    metadata,
    Column("file_id", BigInteger, primary_key=True),
    Column("storage", Text, primary_key=True),
    # Null where it is the LFN, as for every output.
    Column("path", Text),
    # Committed before the bytes are deleted, so the catalogue never promises a missing file.
    _required("going", Boolean, "false"),
)

Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    _required("queues", ARRAY(Text)),
    _required("slots", Integer),
    _required("cores", Integer),
    _required("memory_mb", Integer),
    _required("seen_at", Time, NOW),
)

Table(
    "worker_jobs",
    metadata,
    Column("token", Text, primary_key=True),
    _required("parcel_id", BigInteger),
    _required("transformation_id", Integer),
    _required("workgraph_key", Integer),
    Column("slots", Integer),
    _required("priority", Integer),
    _required("cores", Integer),
    _required("memory_mb", Integer),
    _required("queued_at", Time, "now()"),
    _required("state", Text, "'queued'"),
    Column("worker", Text),
    Column("slot", Text),
    Column("lease_until", Time),
    Column("suspected_at", Time),
    _required("cancelled", Boolean, "false"),
    Column("job", JSON),
    Column("outcome", JSON),
    Index(
        "worker_jobs_queued",
        sa.column("priority").desc(),
        "queued_at",
        "parcel_id",
        postgresql_where=sa.text("state = 'queued'"),
    ),
    Index("worker_jobs_running", "worker", postgresql_where=sa.text("state = 'running'")),
    Index(
        "worker_jobs_ended",
        "transformation_id",
        "parcel_id",
        postgresql_where=sa.text("state = 'ended'"),
    ),
    sa.CheckConstraint("state IN ('queued', 'running', 'ended')", name="a_known_state"),
    sa.CheckConstraint("(state = 'ended') = (outcome IS NOT NULL)", name="an_end_has_an_outcome"),
    postgresql_with=_CHURNING,
)

Table(
    "simulated_jobs",
    metadata,
    Column("token", Text, primary_key=True),
    _required("parcel_id", BigInteger),
    _required("transformation_id", Integer),
    _required("ends_at", Time),
    _required("outcome", JSON),
    Index("simulated_jobs_by_parcel", "transformation_id", "parcel_id"),
    Index("simulated_jobs_by_end", "transformation_id", "ends_at"),
    postgresql_with=_CHURNING,
)


def ddl() -> str:
    """The statements that create the whole schema."""
    statements: list[str] = []

    def collect(statement: Any, *_: object, **__: object) -> None:
        text = str(statement.compile(dialect=engine.dialect)).strip()
        statements.append("\n".join(line.rstrip() for line in text.expandtabs(4).splitlines()))

    engine = sa.create_mock_engine(sa.make_url("postgresql+psycopg2://"), collect)
    metadata.create_all(engine, checkfirst=False)
    # SQLAlchemy keeps a table's indexes in a set; sort them, so that the text is stable.
    indexes = sorted(text for text in statements if text.startswith("CREATE INDEX"))
    return "".join(
        f"{text};\n\n" for text in [*(s for s in statements if s not in indexes), *indexes]
    )
