"""What the tables of the backends that live in our database have in common."""

from collections.abc import Collection
from typing import Literal

from tsworkers.db.session import NO_FSYNC, Session, as_json
from tsworkers.model.jobs import Outcome
from tsworkers.ports import Ended

JobTable = Literal["worker_jobs", "simulated_jobs", "batch_jobs"]
AMONG_TOKENS = "token = ANY(ARRAY(SELECT json_array_elements_text(%(tokens)s)))"


def find(db: Session, table: JobTable, tokens: Collection[str]) -> set[str]:
    return set(
        db.column(f"SELECT token FROM {table} WHERE {AMONG_TOKENS}", tokens=as_json(list(tokens)))
    )


def forget(db: Session, table: JobTable, tokens: Collection[str]) -> None:
    db.execute(f"{NO_FSYNC} DELETE FROM {table} WHERE {AMONG_TOKENS}", tokens=as_json(list(tokens)))


def ended_job(parcel_id: int, token: str, outcome: str) -> Ended:
    return Ended(parcel_id, token, Outcome.model_validate_json(outcome))
