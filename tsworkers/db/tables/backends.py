"""The tables of the backends that live in our database."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSON

from tsworkers.db.tables.columns import CHURNING, NOW, Time, metadata, required

Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    required("queues", ARRAY(Text)),
    required("slots", Integer),
    required("cores", Integer),
    required("memory_mb", Integer),
    required("seen_at", Time, NOW),
    required("disk_mb", Integer, "0"),
    required("gpus", Integer, "0"),
)

Table(
    "worker_jobs",
    metadata,
    Column("token", Text, primary_key=True),
    required("parcel_id", BigInteger),
    required("transformation_id", Integer),
    required("queue", Text),
    required("workgraph_key", Integer),
    Column("slots", Integer),
    required("priority", Integer),
    required("cores", Integer),
    required("memory_mb", Integer),
    required("disk_mb", Integer, "0"),
    required("gpus", Integer, "0"),
    required("queued_at", Time, "now()"),
    # Its place in the queue: the seconds of slot time that its transformation would have had by then.
    required("turn", sa.Float),
    # How long it should take. Null if that is unknown, or if it must be claimed alone.
    Column("seconds", sa.Float),
    required("state", Text, "'queued'"),
    Column("worker", Text),
    Column("slot", Text),
    Column("lease_until", Time),
    Column("suspected_at", Time),
    required("cancelled", Boolean, "false"),
    Column("job", JSON),
    Column("outcome", JSON),
    Index(
        "worker_jobs_queued",
        "queue",
        sa.column("priority").desc(),
        "turn",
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
    postgresql_with=CHURNING,
)

Table(
    "simulated_jobs",
    metadata,
    Column("token", Text, primary_key=True),
    required("parcel_id", BigInteger),
    required("transformation_id", Integer),
    required("ends_at", Time),
    required("outcome", JSON),
    Index("simulated_jobs_by_parcel", "transformation_id", "parcel_id"),
    Index("simulated_jobs_by_end", "transformation_id", "ends_at"),
    postgresql_with=CHURNING,
)

# The jobs given to a batch system. Each is recorded before the scheduler hears of it.
Table(
    "batch_jobs",
    metadata,
    Column("token", Text, primary_key=True),
    required("parcel_id", BigInteger),
    required("transformation_id", Integer),
    required("backend", Text),
    # The submission's name at the scheduler and in the spool, and the job's place in it.
    required("tag", Text),
    required("position", Integer),
    required("submitted_at", Time, "now()"),
    required("accepted", Boolean, "false"),
    required("cancelled", Boolean, "false"),
    # Since when every listing has shown it held, or not shown it.
    Column("doubt", Text),
    Column("doubted_at", Time),
    # When the queue was last listed. A transformation's latest is the one that counts.
    Column("listed_at", Time),
    Column("outcome", JSON),
    Index("batch_jobs_by_parcel", "transformation_id", "backend", "parcel_id"),
    Index("batch_jobs_by_tag", "tag"),
    postgresql_with=CHURNING,
)
