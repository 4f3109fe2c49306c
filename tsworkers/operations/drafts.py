"""A workgraph that is ready to be created, and the other workgraphs' streams that it follows."""

from dataclasses import dataclass, field

from tsworkers.db import streams, workgraphs
from tsworkers.db.session import Session
from tsworkers.db.streams import StreamRow
from tsworkers.model.definition import CompiledWorkgraph
from tsworkers.model.entities import Workgraph
from tsworkers.model.errors import BadRequest, Refused, suggest
from tsworkers.model.jobs import Simulation
from tsworkers.model.revisions import Revision
from tsworkers.model.statuses import CANCELLED_STATUSES, SIMULATED_BACKEND
from tsworkers.operations.references import find_workgraph
from tsworkers.plugins import ReadsStreams, registry


@dataclass
class Draft:
    compiled: CompiledWorkgraph
    owner: str
    origin: str
    inputs_file: str | None
    backend: str
    slots: int | None
    simulation: Simulation
    # The line that it joins, unless it begins one.
    line: int | None = None
    revision: Revision | None = None
    # What differs from the workgraph that it revises.
    changes: list[str] = field(default_factory=list)
    # Other workgraphs' streams, by the names under which it knows them.
    borrowed: dict[str, StreamRow] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def supersedes(self) -> bool:
        return self.line is not None and not (self.revision and self.revision.remaining)

    @property
    def simulated(self) -> bool:
        return self.backend == SIMULATED_BACKEND


def require_usable(workgraph: Workgraph, draft: Draft) -> None:
    if workgraph.status in CANCELLED_STATUSES:
        state: str = workgraph.status
    elif workgraph.deletion:
        state = "deleted"
    elif workgraph.simulated and not draft.simulated:
        state = "simulated"
    else:
        return
    raise Refused(f"Workgraph {workgraph.short_id} is {state}, so it has no files to build on.")


def follow_edges(db: Session, draft: Draft) -> None:
    """Connect each feeder that names another workgraph to its streams, or to its newest revision's."""
    for transformation in draft.compiled.transformations:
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
        other = _followed(db, args["workgraph"])
        require_usable(other, draft)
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
        draft.borrowed |= named
        transformation.feeder.args = args | {"workgraph": other.id, "sources": list(named)}


def _followed(db: Session, reference: str) -> Workgraph:
    named = find_workgraph(db, reference)
    return workgraphs.with_id(db, named.superseded_by)[0] if named.superseded_by else named
