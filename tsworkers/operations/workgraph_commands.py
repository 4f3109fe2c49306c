"""Steering a workgraph, its transformations and their feeders."""

from collections.abc import Collection

from pydantic import BaseModel, ValidationError

from tsworkers.db import workgraphs
from tsworkers.engine.changes import feeder_control, lifecycle
from tsworkers.engine.plugins.catalogue_view import CatalogueView
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import BadRequest, Refused, explain, suggest
from tsworkers.model.hints import Requirements
from tsworkers.model.identity import Json
from tsworkers.model.reports import Changed
from tsworkers.model.requests import FeederChange
from tsworkers.model.requests import WorkgraphCommand as Command
from tsworkers.model.statuses import (
    DATA_BACKEND,
    SIMULATED_BACKEND,
    Pauser,
    Role,
    Stopper,
    TransformationStatus,
    WorkgraphStatus,
)
from tsworkers.model.wording import plural
from tsworkers.operations.legality import require, require_of_transformation
from tsworkers.operations.references import (
    commanding,
    find_workgraph,
    pick_feeder,
    pick_transformation,
)


def steer(work: Work, reference: str, command: Command) -> Changed:
    key = find_workgraph(work.db, reference, destructive=bool(command.warning)).key
    with commanding(work, key) as (batch, transformations):
        require(transformations[0].workgraph, command)
        getattr(lifecycle, command.name.lower())(batch, transformations)
        now = workgraphs.load(batch.db, key)
    closing = f", {now.closing}ing" if now.closing and now.status is WorkgraphStatus.ACTIVE else ""
    return Changed(message=f"Workgraph {now.short_id} is {now.status}{closing}.")


def extend_scout(work: Work, reference: str, sample: float | None) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, transformations):
        require(transformations[0].workgraph, "extend-scout")
        samples = [found[1] for found in map(feeder_control.sample_of, transformations) if found]
        if not samples:
            raise Refused("No feeder of this workgraph has a `scouting_` argument to raise.")
        current = max(filter(None, samples), default=None)
        if (sample := sample or (current and 2 * current)) is None:
            raise BadRequest("Give the size of the larger sample, in the feeder's own unit.")
        if current and sample <= current:
            raise BadRequest(f"The sample is already {current}. Give a larger one.")
        lifecycle.extend_scout(batch, transformations, sample)
    return Changed(message=f"The scout goes on to a sample of {sample}.")


def pause(work: Work, reference: str, name: str) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, transformations):
        require_of_transformation(
            transformation := pick_transformation(transformations, name), "pause"
        )
        lifecycle.pause(batch, transformation, Pauser.OPERATOR, "paused")
    return Changed(
        message=f"{transformation.reference} is Paused. Parcels already in flight will finish."
    )


def resume(work: Work, reference: str, name: str) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, transformations):
        require_of_transformation(
            transformation := pick_transformation(transformations, name), "resume"
        )
        lifecycle.resume(batch, transformation, "resumed")
    return Changed(message=f"{transformation.reference} is Active.")


def pause_all(work: Work, reference: str) -> Changed:
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, transformations):
        require(transformations[0].workgraph, "pause")
        active = [each for each in transformations if each.status is TransformationStatus.ACTIVE]
        for transformation in active:
            lifecycle.pause(batch, transformation, Pauser.OPERATOR, "paused")
    message = (
        f"Paused {plural(len(active), 'transformation')}. Parcels already in flight will finish."
    )
    return Changed(message=message, count=len(active))


def resume_all(work: Work, reference: str) -> Changed:
    """Those that wait for the workgraph's approval go on waiting."""
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, transformations):
        require(transformations[0].workgraph, "resume")
        paused = [each for each in transformations if each.paused_by not in (None, Pauser.APPROVAL)]
        for transformation in paused:
            lifecycle.resume(batch, transformation, "resumed")
    return Changed(message=f"Resumed {plural(len(paused), 'transformation')}.", count=len(paused))


def flush(work: Work, reference: str, name: str, where: Json) -> Changed:
    with work.batch(find_workgraph(work.db, reference).key) as batch:
        require_of_transformation(
            transformation := pick_transformation(batch.transformations(), name), "flush"
        )
        batch.log(
            f"flush requested where {where}" if where else "flush requested", transformation.id
        )
        # So that a `wait` straight afterwards sees work under way.
        batch.wake(Role.PACK, transformation.id, urgent=False)
    work.runtime.waker.flush(transformation.id, where)
    return Changed(message=f"{transformation.reference} is being flushed.")


def change_feeder(
    work: Work, reference: str, workgraph_input: str, request: FeederChange
) -> Changed:
    key = find_workgraph(work.db, reference).key
    if request.change == "set":
        transformation = pick_feeder(workgraphs.transformations(work.db, key), workgraph_input)
        require(transformation.workgraph, "feeder")
        checked_args(work, transformation, request.args, request.remove)
    with commanding(work, key) as (batch, transformations):
        transformation = pick_feeder(transformations, workgraph_input)
        # A drain that waits for a file that never settles can be ended so.
        waits = transformation.workgraph.closing and transformation.feeder.enabled
        require(
            transformation.workgraph, "drain" if waits and request.change == "disable" else "feeder"
        )
        match request.change:
            case "set":
                feeder_control.set_args(batch, transformation, request.args, request.remove)
            case "enable":
                feeder_control.enable(batch, transformation)
            case "disable":
                feeder_control.disable(batch, transformation, Stopper.OPERATOR)
            case "rewind" if transformation.definition.counts:
                raise Refused(
                    f"{transformation.feeder.name} makes its inputs up, so it has missed none. "
                    "To get more, raise its target with `feeder set`."
                )
            case "rewind":
                feeder_control.rewind(batch, transformation)
        feeder = batch.transformation(transformation.id).feeder
    state = "on" if feeder.enabled else "off (`feeder enable` turns it on)"
    return Changed(message=f"The feeder of '{workgraph_input}' is {state}, with {feeder.args}.")


def checked_args(
    work: Work, transformation: Transformation, changes: Json, removed: Collection[str] = ()
) -> BaseModel:
    """Validate new feeder arguments. Call it outside the gate, as it may search the whole catalogue."""
    changed = feeder_control.changed_args(transformation, changes, removed)
    if check := getattr(changed, "check_change", None):
        catalogue = CatalogueView(work.db, transformation.workgraph.line)
        check(feeder_control.changed_args(transformation, {}), catalogue)
    return changed


def set_requirements(work: Work, reference: str, name: str, changes: Json) -> Changed:
    known = Requirements().model_dump().keys()
    for key in changes.keys() - known:
        raise BadRequest(f"There is no requirement '{key}'. {suggest(key, known)}")
    with commanding(work, find_workgraph(work.db, reference).key) as (batch, transformations):
        require(transformations[0].workgraph, "requirements")
        transformation = pick_transformation(transformations, name)
        try:
            merged = Requirements.model_validate(transformation.requirements.model_dump() | changes)
        except ValidationError as error:
            raise BadRequest(f"These requirements are not valid: {explain(error)}") from None
        if "output_storage" in changes and merged.output_storage not in work.settings.storage:
            hint = suggest(merged.output_storage, work.settings.storage)
            raise BadRequest(f"No storage element is named '{merged.output_storage}'. {hint}")
        backends = transformation.backends
        if "backend" in changes and not (
            transformation.workgraph.simulated or transformation.definition.transfer
        ):
            check_backend(work, merged.backend)
            backends = list(
                dict.fromkeys([merged.backend or transformation.workgraph.backend, *backends])
            )
        workgraphs.update_transformation(
            batch.db, transformation.id, requirements=merged, backends=backends
        )
        batch.log(f"requirements set: {changes}", transformation.id)
        batch.wake(Role.DISPATCH, transformation.id)
    return Changed(
        message=f"Future parcels of {transformation.reference} ask for "
        f"{merged.model_dump(exclude_none=True)}."
    )


def check_backend(work: Work, name: str | None) -> None:
    """Refuse a backend that is unknown, or that users cannot choose (`data` and `simulated`)."""
    known = work.runtime.backends.keys() - {DATA_BACKEND, SIMULATED_BACKEND}
    if name is not None and name not in known:
        raise BadRequest(
            f"A transformation cannot have the backend '{name}'. {suggest(name, known)}"
        )
