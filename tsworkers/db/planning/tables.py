"""The planner's temporary tables, and the steps and sources that its statements are about."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from sqlalchemy.exc import DBAPIError

from tsworkers.db.session import DatabaseUnavailable, Session
from tsworkers.model.definition import Join
from tsworkers.model.revisions import Reason

_TEXT = 'text COLLATE "C"'
_SHARED = {
    # Today's version of each outside file, and the feeders' word on where some of them are.
    "plan_versions": f"""number bigserial PRIMARY KEY, lfn {_TEXT}, size bigint, stamp text,
        checksum text, secondary jsonb, pinned bool, storage text, path text, carried bool,
        changed bool DEFAULT false""",
    "plan_listed": f"lfn {_TEXT}, size bigint, storage text, path text, stamp text",
    # Jobs, by the id of the parcel that ran them, that cannot be taken over whatever their inputs.
    "plan_bans": "job bigint PRIMARY KEY, reason smallint",
    # Under `--remaining`: jobs that an earlier workgraph's deliverables came from.
    "plan_spent": "job bigint",
    # The files that a job is going to read, and the outputs that must therefore be on their storage.
    "plan_wanted": f"lfn {_TEXT}",
    "plan_needed": "number bigserial PRIMARY KEY, file_id bigint UNIQUE, job bigint",
    # One source's inputs and parcels, while they are judged.
    "plan_found": f"""id bigint, root_id bigint, parcel_id bigint, part bigint, hash uuid, lfn {_TEXT},
        portion json, identity {_TEXT}, keys jsonb, grp {_TEXT}, open bool, vouched_after bigint,
        place {_TEXT}, earlier_place {_TEXT}""",
    "plan_judged": f"""id bigint, parcel_id bigint, job bigint, size int, plan json, group_key bigint,
        packed_last bool, grp {_TEXT}, place {_TEXT}, short bool, open bool, spent bool, reason smallint""",
}
_OF_STEP = {
    # What its own feeder gives, if it has one.
    "fed": f"""number bigserial PRIMARY KEY, hash uuid, lfn {_TEXT}, lfn_size bigint, events bigint,
        descriptor json, place {_TEXT}, carried bool DEFAULT false""",
    # Its inputs that no job has been found for. One that a job has yet to make has no identity.
    "pool": f"""identity {_TEXT}, lfn {_TEXT}, lfn_size bigint, keys jsonb, grp {_TEXT}, open bool,
        place {_TEXT}, reason smallint""",
    # Why an input's job, with those partners, is stale.
    "stale": f"identity {_TEXT}, reason smallint, plan json, rank int",
    # The jobs that it takes over, their inputs and their outputs.
    "parcels": """id bigint, job bigint, plan json, group_key bigint, packed_last bool, open bool,
        delivers bool""",
    "inputs": f"id bigint, part bigint, hash uuid, lfn {_TEXT}, portions json, place {_TEXT}",
    "outputs": f"""part bigint, job bigint, output text, number bigint, file_id bigint, lfn {_TEXT},
        size bigint, descriptor json, open bool, delivered_before bool, kept bool, place {_TEXT}""",
    # The jobs that it must run.
    "jobs": f"keys jsonb, size bigint, reason smallint, place {_TEXT}",
}
# These tables have no statistics, and every statement reads them whole: hash joins are always right.
_SETTINGS = {"enable_nestloop": "off", "enable_mergejoin": "off", "work_mem": "'64MB'"}


@dataclass(frozen=True)
class Grouping:
    """What a packer's arguments say about the parcels that it makes."""

    # The descriptor keys that a parcel's inputs share.
    keys: tuple[str, ...] = ()
    most_inputs: int | None = None
    most_bytes: int | None = None
    # Whether a parcel is all the inputs that have its keys.
    whole: bool = False
    # The keys by which a join finds partners.
    partner_keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """An earlier transformation whose jobs a step might take over."""

    id: int
    workgraph_key: int
    # What makes all its jobs stale, if anything does.
    differs: Reason | None = None
    # Whether `--keep` lets its jobs stand, although the step has changed.
    kept: bool = False
    # Whether it took over jobs under `--remaining`, and so without judging them.
    remaining: bool = False
    # Under `--remaining`: the outputs that it delivers. None if it is superseded, and has no say.
    delivers: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Stream:
    """Where some of a step's inputs come from: a step's output, or with none, that step's feeder."""

    step: "Step"
    output: str | None = None

    @property
    def may_grow(self) -> bool:
        return self.step.may_grow if self.output else self.step.watches


@dataclass(eq=False)
class Step:
    """A transformation of the revision."""

    id: int
    outputs: list[str]
    grouping: Grouping
    transfers: bool
    # Whether its inputs come from a feeder, and are told apart by hash, or from other steps, and by LFN.
    fed_by_hash: bool
    takes_secondary: bool
    sources: list[Source] = field(default_factory=list)
    # Why its inputs need a job, unless a record says better.
    reason: Reason = Reason.NEW
    streams: list[Stream] = field(default_factory=list)
    partners: dict[str, list[Stream]] = field(default_factory=dict)
    # Those of its other inputs whose partners the core finds, and not the packer.
    joins: dict[str, Join] = field(default_factory=dict)
    # Whether its own feeder may give more than it has so far.
    watches: bool = False

    @property
    def all_streams(self) -> list[Stream]:
        return [*self.streams, *(stream for found in self.partners.values() for stream in found)]

    @property
    def may_grow(self) -> bool:
        """Whether a feeder above it may give more than the plan has seen."""
        return any(stream.may_grow for stream in self.all_streams)

    def table(self, kind: str) -> str:
        return f"plan_{kind}_{self.id}"


@contextmanager
def created(db: Session, steps: Iterable[Step]) -> Iterator[None]:
    tables = _SHARED | {
        step.table(kind): columns for step in steps for kind, columns in _OF_STEP.items()
    }
    try:
        db.execute(
            "".join(f"SET {name} = {value};" for name, value in _SETTINGS.items())
            + "".join(f"CREATE TEMP TABLE {name} ({columns});" for name, columns in tables.items())
        )
        yield
    finally:
        # Within a transaction that has failed, its rollback does this.
        with suppress(DatabaseUnavailable, DBAPIError):
            db.execute("".join(f"RESET {name};" for name in _SETTINGS) + "DISCARD TEMP")


def clear(db: Session, step: Step) -> None:
    """Forget what was decided for a step. What its feeder gave stays."""
    db.execute(f"TRUNCATE {', '.join(step.table(kind) for kind in _OF_STEP if kind != 'fed')}")
