"""Finding what `W`, `W/STEP` and `W/INPUT` name."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tsworkers.db import workgraphs
from tsworkers.db.session import Session
from tsworkers.engine.work import Batch, Work
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.errors import NotFound, Refused, suggest
from tsworkers.model.statuses import FINISHED_STATUSES

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# Anything shorter is more likely a mistyped name than a part of an id.
_SHORTEST_PART = 4


def find_workgraph(db: Session, reference: str, *, destructive: bool = False) -> Workgraph:
    if _UUID.fullmatch(reference) and (found := workgraphs.with_id(db, reference)):
        return found[0]
    if found := workgraphs.named(db, reference):
        # A name means the newest. But what destroys is not guessed while an older one is still at work.
        at_work = [w for w in found[1:] if not (w.status in FINISHED_STATUSES or w.superseded_by)]
        if not (destructive and at_work):
            return found[0]
        found = [found[0], *at_work]
    elif len(reference) >= _SHORTEST_PART:
        found = workgraphs.with_id_containing(db, reference)
        if len(found) == 1:
            return found[0]
    if not found:
        raise NotFound(f"No workgraph matches '{reference}'. `tsworkers status` lists them.")
    choices = ", ".join(f"{w.short_id} ({w.status})" for w in found[:5])
    raise Refused(f"'{reference}' could be any of: {choices}. Name one by its id.")


def pick_transformation(transformations: Sequence[Transformation], name: str) -> Transformation:
    for transformation in transformations:
        if transformation.name == name:
            return transformation
    hint = suggest(name, (transformation.name for transformation in transformations))
    raise NotFound(
        f"Workgraph {transformations[0].workgraph.short_id} has no transformation '{name}'. {hint}"
    )


def pick_feeder(transformations: Sequence[Transformation], name: str) -> Transformation:
    """Find the transformation that feeds a workgraph input, by the input's name or its own."""
    external = {
        transformation.definition.workgraph_input or "": transformation
        for transformation in transformations
        if transformation.definition.evaluates
    }
    found = external.get(name) or next(
        (transformation for transformation in external.values() if transformation.name == name),
        None,
    )
    if found is None:
        short_id = transformations[0].workgraph.short_id
        raise NotFound(f"Workgraph {short_id} has no fed input '{name}'. {suggest(name, external)}")
    return found


def find_transformation(
    db: Session, reference: str, name: str, *, destructive: bool = False
) -> Transformation:
    workgraph = find_workgraph(db, reference, destructive=destructive)
    return pick_transformation(workgraphs.transformations(db, workgraph.key), name)


@contextmanager
def commanding(work: Work, key: int) -> Iterator[tuple[Batch, list[Transformation]]]:
    """Open an operator's transaction: take the exclusive gate, and invalidate any hook under way."""
    with work.batch(key, exclusive=True) as batch:
        workgraphs.bump_epoch(batch.db, key)
        yield batch, batch.transformations()
