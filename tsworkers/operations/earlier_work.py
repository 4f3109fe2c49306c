"""Reusing an earlier workgraph: its outputs, its unchanged transformations, or its leftover inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tsworkers.db import streams, workgraphs
from tsworkers.db.session import Session
from tsworkers.db.streams import StreamRow
from tsworkers.model.definition import CompiledTransformation, CompiledWorkgraph
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.errors import BadRequest, Refused, suggest
from tsworkers.model.statuses import CANCELLED_STATUSES, SIMULATED_BACKEND, Stopper, WorkgraphStatus
from tsworkers.operations.references import find_workgraph
from tsworkers.plugins import ReadsStreams, registry


@dataclass
class ReusedWork:
    # Other workgraphs' streams, by the names under which the new one knows them.
    streams: dict[str, StreamRow] = field(default_factory=dict)
    # Steps that need not run.
    skipped: set[str] = field(default_factory=set)


def usable_workgraph(db: Session, reference: str, backend: str) -> Workgraph:
    workgraph = find_workgraph(db, reference)
    if workgraph.status in CANCELLED_STATUSES or (
        workgraph.simulated and backend != SIMULATED_BACKEND
    ):
        state = workgraph.status if workgraph.status in CANCELLED_STATUSES else "simulated"
        raise Refused(f"Workgraph {workgraph.short_id} is {state}, so it has no files to build on.")
    return workgraph


def follow_edges(
    db: Session, compiled: CompiledWorkgraph, backend: str, reused: ReusedWork
) -> None:
    """Connect each feeder that names another workgraph to that workgraph's streams."""
    for transformation in compiled.transformations:
        args = transformation.feeder.args
        if (
            not registry.declares("feeder", transformation.feeder.name, ReadsStreams)
            or not transformation.definition.evaluates
        ):
            continue
        if args.get("sources"):
            raise BadRequest(
                f"An input's {transformation.feeder.name} takes `workgraph` and `output`; "
                "`sources` is filled in for it."
            )
        other = usable_workgraph(db, args["workgraph"], backend)
        known = {
            path: row
            for path, row in streams.of_workgraph(db, other.key).items()
            if "/#" not in path
        }
        choices = {path: [path] for path in known} | other.definition.outputs
        if args["output"] not in choices:
            hint = suggest(args["output"], choices)
            raise BadRequest(f"Workgraph {other.short_id} has no output '{args['output']}'. {hint}")
        named = {f"{other.short_id}:{path}": known[path] for path in choices[args["output"]]}
        if not all(streams.intact(db, row.id) for row in named.values()):
            raise Refused(
                f"Some files of '{args['output']}' of workgraph {other.short_id} have been removed."
            )
        reused.streams |= named
        transformation.feeder.args = args | {"workgraph": other.id, "sources": list(named)}


def reusable_steps(db: Session, compiled: CompiledWorkgraph, earlier: Workgraph) -> ReusedWork:
    """Find the transformations to skip: those unchanged and finished, and those only they needed."""
    transformations = {
        transformation.name: transformation
        for transformation in workgraphs.transformations(db, earlier.key)
    }
    known, reused = streams.of_workgraph(db, earlier.key), ReusedWork()
    # A drain, a halt, a scout or a changed feeder leaves results that are not the document's.
    whole = not (
        earlier.closing
        or earlier.scouting
        or _feeders_changed(compiled.transformations, transformations)
    )
    needed = compiled.definition.delivered
    for step in reversed(
        [
            transformation
            for transformation in compiled.transformations
            if transformation.definition.process
        ]
    ):
        paths = [f"{step.name}/{name}" for name in step.definition.outputs]
        wanted, before = needed.intersection(paths), transformations.get(step.name)
        same = (
            whole
            and before
            and before.drained
            and before.definition.signature == step.definition.signature
        )
        if (paths and not wanted) or (
            same and all(streams.intact(db, known[path].id) for path in wanted)
        ):
            reused.skipped.add(step.name)
            reused.streams |= {path: known[path] for path in wanted}
        else:
            needed.update(step.takes)
    return reused


def feed_only_the_rest(db: Session, compiled: CompiledWorkgraph, earlier: Workgraph) -> None:
    before = {
        transformation.name: transformation
        for transformation in workgraphs.transformations(db, earlier.key)
    }
    if earlier.status not in (WorkgraphStatus.FINALIZING, WorkgraphStatus.COMPLETED):
        raise Refused(
            f"Workgraph {earlier.short_id} is {earlier.status}. What it left is known only once it "
            "has closed (`drain` or `halt` it), and until it is archived."
        )
    fed = [
        transformation
        for transformation in compiled.transformations
        if transformation.definition.workgraph_input and transformation.definition.transfer is None
    ]
    if len(fed) != 1 or fed[0].name not in before:
        raise Refused(
            "--remaining needs a document with one step on its fed inputs, named as it was before."
        )
    evaluator = next(
        transformation
        for transformation in compiled.transformations
        if transformation.definition.evaluates
        and transformation.definition.workgraph_input == fed[0].definition.workgraph_input
    )
    evaluator.definition.remainder_of = before[fed[0].name].id


def _feeders_changed(
    now: Sequence[CompiledTransformation], before: dict[str, Transformation]
) -> bool:
    def essence(args: dict[str, object]) -> dict[str, object]:
        return {
            k: v
            for k, v in args.items()
            if not k.startswith("scouting_") and k not in ("workgraph", "sources")
        }

    earlier = {
        transformation.definition.workgraph_input: transformation.feeder
        for transformation in before.values()
        if transformation.definition.evaluates
    }
    return any(
        essence(feeder.args) != essence(transformation.feeder.args)
        or feeder.stopped_by is Stopper.OPERATOR
        for transformation in now
        if transformation.definition.evaluates
        and (feeder := earlier.get(transformation.definition.workgraph_input))
    )
