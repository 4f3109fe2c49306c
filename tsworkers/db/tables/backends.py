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
    required("queued_at", Time, "now()"),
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
