"""Checking the outputs of jobs that succeeded, then registering them and ending their parcels."""

from collections.abc import Sequence
from dataclasses import dataclass

from tsworkers.db import inputs, parcels, records
from tsworkers.db.parcels import ParcelRow
from tsworkers.engine import transitions
from tsworkers.engine.changes import endings, feeder_control
from tsworkers.engine.changes.endings import Failed
from tsworkers.engine.changes.input_rows import VERSION_KEY
from tsworkers.engine.complete import partials
from tsworkers.engine.complete.outputs import Product, register_outputs
from tsworkers.engine.complete.status_reports import BadReport, Fates, interpret
from tsworkers.engine.work import Batch, Work
from tsworkers.model.cells import column_name, count_in
from tsworkers.model.definition import LEVEL_KEY
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Refused
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Outcome, job_directory
from tsworkers.model.statuses import Failure, InputStatus, ParcelStatus, Role
from tsworkers.storage import versions


@dataclass
class Success:
    parcel: ParcelRow
    outcome: Outcome
    fates: Fates
    directory: str
    # The Done parcel that owns the outputs: this one, or its recovery parcel.
    owner_id: int


def examine(
    work: Work, transformation: Transformation, ended: Sequence[tuple[ParcelRow, Outcome]]
) -> tuple[list[Success], list[Failed]]:
    """Check what these jobs stored and reported, and sort them into successes and failures.

    Raises Unavailable, leaving the parcels Completing, if their storage cannot be reached.
    """
    rows = inputs.by_id(work.db, (id_ for parcel, _ in ended for id_ in parcel.input_ids))
    successes, failures, transformation_directory = [], [], transformation.directory
    for parcel, outcome in ended:
        directory = job_directory(transformation_directory, parcel.id, parcel.token)
        try:
            fates = interpret([rows[id_] for id_ in parcel.input_ids], outcome.report)
        except BadReport as error:
            failures.append(Failed(parcel, Failure.JOB, str(error), outcome))
            continue
        if fault := partials.fault(transformation, outcome):
            failures.append(Failed(parcel, Failure.JOB, fault, outcome))
        elif transformation.workgraph.simulated or _all_stored(
            work, parcel.storage, directory, outcome
        ):
            successes.append(Success(parcel, outcome, fates, directory, parcel.id))
        else:
            reason = "an output was lost or damaged before it could be registered"
            failures.append(Failed(parcel, Failure.LOST, reason, outcome))
    return _without_repeats(work, transformation, successes, failures), failures


def _all_stored(work: Work, storage: str, directory: str, outcome: Outcome) -> bool:
    element = work.runtime.storage[storage]
    outputs = (file for output in outcome.outputs for file in (output, *output.secondary))
    try:
        for file in (*outputs, *outcome.kept_outputs):
            version = file.version(storage, directory)
            file.stamp = versions.check(element, version, version.replicas[0]).entry.stamp
    except versions.Changed:
        return False
    return True


def _without_repeats(
    work: Work, transformation: Transformation, successes: list[Success], failures: list[Failed]
) -> list[Success]:
    """Move to `failures` each parcel with a child that is already an input."""
    hashes = [child["hash"] for success in successes for child in success.fates.children]
    if not hashes:
        return successes
    taken, sound = inputs.existing_hashes(work.db, transformation.id, hashes), []
    for success in successes:
        own = {child["hash"] for child in success.fates.children}
        if own & taken or len(own) < len(success.fates.children):
            reason = "the status report has a portion that repeats an existing input"
            failures.append(Failed(success.parcel, Failure.JOB, reason, success.outcome))
        else:
            taken |= own
            sound.append(success)
    return sound


def register(
    batch: Batch, transformation: Transformation, successes: Sequence[Success]
) -> set[int]:
    """End Completing parcels, settle their inputs and register their outputs. Returns the parcels."""
    moved: set[int] = set()
    for new, mixed in ((ParcelStatus.DONE, False), (ParcelStatus.PARTIALLY_DONE, True)):
        rows = [
            {"id": s.parcel.id, **endings.record_of(s.outcome)}
            for s in successes
            if s.fates.mixed == mixed
        ]
        moved |= transitions.move_parcels_if(batch, ParcelStatus.COMPLETING, new, rows)
    successes = [success for success in successes if success.parcel.id in moved]
    partial = [success for success in successes if success.fates.mixed]
    if partial:
        _recover(batch, transformation, partial)
    processed = [
        {"id": input_.id, "parcel_id": s.owner_id, "reason": None}
        for s in successes
        for input_ in s.fates.processed
    ]
    transitions.move_inputs_if(batch, InputStatus.ASSIGNED, InputStatus.PROCESSED, processed)
    _register_outputs(batch, transformation, successes)
    endings.announce_ended(
        batch, transformation, [id_ for success in successes for id_ in success.parcel.input_ids]
    )
    if any(success.fates.shortfall > 0 for success in partial):
        feeder_control.make_up_shortfall(batch, batch.transformation(transformation.id))
    return moved


def _register_outputs(
    batch: Batch, transformation: Transformation, successes: Sequence[Success]
) -> None:
    reduces, products, to_pool = transformation.definition.reduces, [], []
    for success in successes:
        # A job that left some of its inputs undone was not its group's last after all.
        if reduces and (success.parcel.partial or success.fates.mixed):
            to_pool.append((_product(transformation, success), _level(success.fates)))
        elif success.outcome.outputs:
            products.append(_product(transformation, success))
    register_outputs(batch, transformation, products)
    if reduces:
        partials.pool(batch, transformation, to_pool)
        records.save_trees(batch.db, transformation.id, (p.parcel_id for p in products))


def _level(fates: Fates) -> int:
    descriptors = [row.descriptor for row in fates.processed]
    descriptors += (child["descriptor"] for child in fates.children_done)
    return 1 + max(count_in(descriptor.get(LEVEL_KEY)) or 0 for descriptor in descriptors)


def _recover(batch: Batch, transformation: Transformation, partial: list[Success]) -> None:
    """Create a recovery parcel, already Done, for the inputs that a PartiallyDone parcel processed."""
    done = [child for success in partial for child in success.fates.children_done]
    left = [child for success in partial for child in success.fates.children_left]
    for child, id_ in zip(done, inputs.new_ids(batch.db, len(done)), strict=True):
        child["id"] = id_
    recoveries = []
    for success, id_ in zip(partial, parcels.new_ids(batch.db, len(partial)), strict=True):
        success.owner_id = id_
        fates = success.fates
        for child in fates.children_done:
            child["parcel_id"] = id_
        claimed = [input_.id for input_ in fates.processed] + [c["id"] for c in fates.children_done]
        recoveries.append(
            {
                "id": id_,
                "input_ids": claimed,
                "recovers_id": success.parcel.id,
                "plan": success.parcel.plan,
                "usage": success.outcome.usage,
            }
        )
    transitions.add_parcels(batch, transformation, ParcelStatus.DONE, recoveries)
    parents = transitions.by_id(id_ for success in partial for id_ in success.fates.split)
    transitions.move_inputs_if(batch, InputStatus.ASSIGNED, InputStatus.SPLIT, parents)
    add_children(batch, transformation, InputStatus.PROCESSED, done)
    add_children(batch, transformation, InputStatus.UNASSIGNED, left)
    endings.fail_inputs(
        batch, {k: v for success in partial for k, v in success.fates.failed.items()}, {}
    )


def add_children(
    batch: Batch, transformation: Transformation, status: InputStatus, rows: Sequence[Json]
) -> None:
    if len(transitions.add_inputs(batch, transformation, status, rows)) < len(rows):
        raise Refused(
            "a split's child was fed while the split was being recorded; it will be retried"
        )
    if rows and status is InputStatus.UNASSIGNED:
        batch.wake(Role.PACK, transformation.id)


def _product(transformation: Transformation, success: Success) -> Product:
    ranges = transformation.definition.ranges
    # What is made from a range does not have its file's total.
    totals = (ranges.total_key, column_name(ranges.total_key)) if ranges else ()
    fates, plan = success.fates, success.parcel.plan
    claimed = [(row.lfn, row.descriptor, row.mask) for row in fates.processed]
    claimed += [(child["lfn"], child["descriptor"], child["mask"]) for child in fates.children_done]
    partners = (
        [partner["lfn"] for found in plan["partners"].values() for partner in found] if plan else []
    )
    return Product(
        parcel_id=success.owner_id,
        storage=success.parcel.storage,
        directory=success.directory,
        outputs=success.outcome.outputs,
        place=min(
            [*(row.place for row in fates.processed), *(c["place"] for c in fates.children_done)]
        ),
        parents=[lfn for lfn, _, _ in claimed] + partners,
        descriptors=[
            {k: v for k, v in found.items() if k not in (*mask, *totals)} if mask else found
            for _, found, mask in claimed
        ],
        whole=not any(set(mask or ()) - {VERSION_KEY, LEVEL_KEY} for _, _, mask in claimed),
    )
