"""Following a revision's plan: inputs that an earlier job is still good for get a parcel born Done.

Such inputs are fed like any other, and are withheld from the packer until the rest of their job's have
come. If a group may yet grow, its inputs do go to the packer, and the job is taken over only if the
packer makes that very parcel again.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from tsworkers.db import catalogue, records, streams, takeovers, workgraphs
from tsworkers.db.parcels import Partner
from tsworkers.db.takeovers import Arrival, Takeover
from tsworkers.engine import transitions
from tsworkers.engine.changes import endings, feeder_control
from tsworkers.engine.files.names import give_names
from tsworkers.engine.work import Batch, Work
from tsworkers.model import places
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Parcel
from tsworkers.model.statuses import InputStatus, ParcelStatus

_BOOKMARK = "takeover"


class Stale(Exception):
    """An operator changed the transformation or its pool meanwhile. Roll back, and pack again."""


def take_over_arrived(work: Work, transformation: Transformation, *, flush: bool) -> bool:
    """Take over each planned job whose inputs are all in the pool. Returns whether none is left to take."""
    db, id_ = work.db, transformation.id
    if not takeovers.withholds(db, id_):
        return True
    start = after = transformation.wait_state.get(_BOOKMARK, 0)
    took = split = False
    while page := takeovers.arrivals(db, id_, after, work.settings.batch_size):
        parents = [arrival for arrival in page if arrival.portions]
        ready = takeovers.ready(db, id_, (a.leads for a in page if a.leads and not a.portions))
        if parents or ready:
            with work.batch(transformation.workgraph.key) as batch:
                if not batch.transformation(id_).runs:
                    raise Stale
                _split(batch, transformation, parents)
                _take(batch, transformation, ready)
            work.tally["took over {} jobs"] += len(ready)
            took, split = True, split or bool(parents)
        after = page[-1].id
        if took and work.out_of_time:
            break
    else:
        after = 0
    if after != start:
        workgraphs.update_transformation(
            db, id_, wait_state=transformation.wait_state | {_BOOKMARK: after}
        )
    # Only a whole pass has seen each job's first input since its last one came.
    if start or after or split:
        return False
    if (flush or not transformation.feeder.enabled) and not transformation.workgraph.scouting:
        takeovers.stop_withholding(db, id_)
    return True


def take_over_same(
    batch: Batch, transformation: Transformation, proposed: Sequence[Parcel]
) -> list[Parcel]:
    """Take over the planned jobs that the packer has proposed again, and return its other parcels."""
    firsts = (parcel.input_ids[0] for parcel in proposed)
    planned = takeovers.planned_for(batch.db, transformation.id, firsts)
    jobs = {
        _contents(job.input_ids, job.plan["partners"] if job.plan else {}): job
        for job in takeovers.ready(batch.db, transformation.id, planned)
    }
    same, others = [], []
    for parcel in proposed:
        if job := jobs.get(_contents(parcel.input_ids, partners_of(parcel))):
            same.append(job)
        else:
            others.append(parcel)
    _take(batch, transformation, same)
    return others


def partners_of(parcel: Parcel) -> dict[str, list[Partner]]:
    return {
        name: [
            {"lfn": p.lfn, "lfn_size": p.lfn_size, "descriptor": p.descriptor or {}} for p in found
        ]
        for name, found in (parcel.partners or {}).items()
    }


def _contents(input_ids: Sequence[int], partners: dict[str, list[Partner]]) -> frozenset[object]:
    named = ((name, partner["lfn"]) for name, found in partners.items() for partner in found)
    return frozenset([*input_ids, *named])


def _split(batch: Batch, transformation: Transformation, parents: Sequence[Arrival]) -> None:
    """Split inputs as they were before. Their portions join the pool, and are taken over or packed."""
    if not parents:
        return
    rows = [{"id": parent.id, "parcel_id": parent.parcel_id} for parent in parents]
    if len(transitions.settle_at_once(batch, InputStatus.SPLIT, rows)) < len(rows):
        raise Stale
    children: list[Json] = [
        child | {"parent_id": p.id, "place": places.of_part(p.place, at, len(p.portions or ()))}
        for p in parents
        for at, child in enumerate(p.portions or ())
    ]
    transitions.add_inputs(batch, transformation, InputStatus.UNASSIGNED, children)
    takeovers.strike_off(batch.db, transformation.id, [], (parent.id for parent in parents))
    if sum(child["events"] for child in children) < sum(parent.events for parent in parents):
        feeder_control.make_up_shortfall(batch, batch.transformation(transformation.id))


def _take(batch: Batch, transformation: Transformation, jobs: Sequence[Takeover]) -> None:
    if not jobs:
        return
    claims = [{"id": id_, "parcel_id": job.id} for job in jobs for id_ in job.input_ids]
    moved = transitions.settle_at_once(batch, InputStatus.PROCESSED, claims)
    if len(moved) < len(claims):
        raise Stale
    rows = [
        {name: value for name, value in job._asdict().items() if name not in ("outputs", "place")}
        for job in jobs
    ]
    transitions.add_parcels(batch, transformation, ParcelStatus.DONE, rows)
    _share_outputs(batch, transformation, jobs)
    if transformation.definition.reduces:
        records.save_trees(batch.db, transformation.id, (job.id for job in jobs))
    takeovers.strike_off(batch.db, transformation.id, [job.id for job in jobs], moved)
    endings.announce_ended(batch, transformation, list(moved))
    batch.wake_followers(transformation)


def _share_outputs(batch: Batch, transformation: Transformation, jobs: Sequence[Takeover]) -> None:
    """Add the jobs' files to this transformation's streams. No byte is copied."""
    # By output: each file with its secondary files.
    families: dict[str, list[list[Json]]] = defaultdict(list)
    for job in jobs:
        for output, files in groupby(job.outputs, itemgetter("output")):
            made = [list(family) for _, family in groupby(files, itemgetter("number"))]
            for at, family in enumerate(made):
                own = {"parcel_id": job.id, "place": places.of_part(job.place, at, len(made))}
                families[output].append([file | own for file in family])
    for output, found in sorted(families.items()):
        stream_id, first = streams.allocate(batch.db, transformation.id, output, len(found))
        entries = [
            file | {"stream_id": stream_id, "number": number}
            for number, family in enumerate(found, first)
            for file in family
        ]
        if template := transformation.definition.names.get(output):
            rows = catalogue.by_ids(batch.db, (entry["file_id"] for entry in entries))
            for entry in entries:
                row = rows[entry["file_id"]]
                entry.update(lfn=row.lfn, checksum=row.checksum, metadata=row.metadata)
            give_names(
                batch, stream_id, template, [e for e in entries if not e["delivered_before"]]
            )
        streams.reuse(batch.db, entries)
