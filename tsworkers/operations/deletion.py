"""`delete`: removing a finished or superseded workgraph's files, except those that another has."""

from collections.abc import Callable
from functools import partial

from tsworkers.db import cleanup, workgraphs
from tsworkers.engine.act.housekeeping import Housekeeper
from tsworkers.engine.changes import lifecycle, succession
from tsworkers.engine.files.stored import output_pages
from tsworkers.engine.work import Work
from tsworkers.model.commands import WorkgraphCommand
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Refused
from tsworkers.model.identity import Json
from tsworkers.model.reports import Changed
from tsworkers.model.statuses import CANCELLED_STATUSES, Deletion
from tsworkers.operations.legality import require
from tsworkers.operations.references import commanding, find_workgraph
from tsworkers.ports import Progress

_ROWS_AT_ONCE = 20_000


def delete(work: Work, reference: str) -> Changed:
    """The files are gone when it returns. If it is cut short, the same command finishes it."""
    workgraph = find_workgraph(work.db, reference, destructive=True)
    require(workgraph, "delete")
    work.db.allow_idling()
    for transformation in workgraphs.transformations(work.db, workgraph.key):
        for files, _ in output_pages(work, transformation, transformation.definition.made, {}):
            if needs := Housekeeper(work, transformation).needs_of_others(files):
                raise Refused(
                    f"Nothing was deleted: {needs[0]}. Try again once that one has finished."
                )
    with commanding(work, workgraph.key) as (batch, transformations):
        require(workgraph := transformations[0].workgraph, "delete")
        workgraphs.update(batch.db, batch.key, deletion=Deletion.BEGUN)
        batch.log("deleting its files")
        if WorkgraphCommand.CANCEL.legal(workgraph):
            lifecycle.cancel(batch, transformations)
        else:
            succession.step_down(batch, workgraph)
    for transformation in workgraphs.transformations(work.db, workgraph.key):
        _remove(work, transformation)
    with commanding(work, workgraph.key) as (batch, transformations):
        workgraphs.update(batch.db, batch.key, deletion=Deletion.DONE)
        batch.log("deleted")
        if WorkgraphCommand.ARCHIVE.legal(transformations[0].workgraph):
            lifecycle.archive(batch, transformations)
    return Changed(
        message=f"Deleted the files of {workgraph.short_id} that no other workgraph has."
    )


def _remove(work: Work, transformation: Transformation) -> None:
    keeper = Housekeeper(work, transformation)
    _to_the_end(work, partial(keeper.remove_files, transformation.definition.made))
    # A cancellation removes the rest itself, once its jobs have stopped.
    if transformation.workgraph.status not in CANCELLED_STATUSES:
        _to_the_end(work, keeper.remove_leftovers)
        while cleanup.delete_some(work.db, transformation.id, _ROWS_AT_ONCE, cleanup.Rows.RECORDS):
            pass


def _to_the_end(work: Work, step: Callable[[Json], Progress]) -> None:
    progress = Progress({})
    while progress.resume is not None:
        work.start_slice()
        progress = step(progress.resume)
    if progress.offenders:
        raise Refused(
            f"It is not all deleted: {progress.offenders[0]}. Try again once that one has finished."
        )
