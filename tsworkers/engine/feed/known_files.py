"""Handling a fed file that is already an input: added by an operator, or changed since it was fed."""

from collections.abc import Sequence

from tsworkers.db import catalogue, inputs, pins
from tsworkers.engine import transitions
from tsworkers.engine.changes import feeder_control
from tsworkers.engine.changes.input_rows import VERSION_KEY, cut, input_row
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.queries import CatalogueFile
from tsworkers.model.statuses import LIVE_INPUTS, InputStatus
from tsworkers.model.wording import plural

REMADE = "a file of this name was fed before, with other bytes"


def take_over_added(batch: Batch, transformation: Transformation, rows: Sequence[Json]) -> set[str]:
    """Count as fed the inputs that an operator added first, and return the hashes of their rows."""
    fed = {row["lfn"]: row for row in reversed(rows) if row["lfn"]}
    added = (
        [a for a in inputs.added_by_hand(batch.db, transformation.id) if a.lfn in fed]
        if fed
        else []
    )
    if not added:
        return set()
    files, taken = catalogue.by_lfn(batch.db, (a.lfn for a in added)), set[str]()
    there = inputs.existing_hashes(batch.db, transformation.id, (fed[a.lfn]["hash"] for a in added))
    for input_ in added:
        row, file = fed[input_.lfn], files[input_.lfn]
        known = CatalogueFile(file.lfn, file.size, file.metadata).descriptor | row["descriptor"]
        free = row["hash"] not in there or input_.descriptor == row["descriptor"]
        # With a descriptor of its own, it was meant as another pass over the file.
        if free and row["hash"] not in taken and known | input_.descriptor == known:
            inputs.count_as_fed(batch.db, input_.id, row)
            taken.add(row["hash"])
    return taken


def quarantine_remade(batch: Batch, evaluator: Transformation, rows: Sequence[Json]) -> None:
    """Add a quarantined input for each changed file, in each transformation that was done with it.

    A transformation that has yet to run one finds the change then. Needs the exclusive gate.
    """
    files = catalogue.by_lfn(batch.db, (row["lfn"] for row in rows))
    for transformation in batch.transformations():
        if transformation.definition.workgraph_input != evaluator.definition.workgraph_input:
            continue
        ranges = transformation.definition.ranges
        firsts = [cut(ranges, [row])[0]["hash"] for row in rows]
        had = inputs.existing_hashes(batch.db, transformation.id, firsts)
        pending = {
            row.lfn for row in inputs.of_files(batch.db, transformation.id, files, LIVE_INPUTS)
        }
        versions = pins.versions(batch.db, batch.key, transformation.id, files.keys() - pending)
        whole = [
            input_row(
                file.lfn, file.size, row["descriptor"] | {VERSION_KEY: file.stamp}, row["place"]
            )
            | {"mask": [VERSION_KEY]}
            for row, first in zip(rows, firsts, strict=True)
            if first in had
            and (file := files[row["lfn"]]).lfn in versions
            and versions[file.lfn].outdated
        ]
        remade = cut(ranges, whole)
        if new := transitions.add_inputs(batch, transformation, InputStatus.UNASSIGNED, remade):
            _quarantine(
                batch, transformation, [str(row["lfn"]) for row in remade if row["hash"] in new]
            )


def _quarantine(batch: Batch, transformation: Transformation, lfns: list[str]) -> None:
    pooled = inputs.of_files(batch.db, transformation.id, lfns, [InputStatus.UNASSIGNED])
    rows = transitions.by_id((row.id for row in pooled), reason=REMADE)
    transitions.move_inputs_if(batch, InputStatus.UNASSIGNED, InputStatus.PROBLEMATIC, rows)
    batch.log(f"quarantined {plural(len(rows), 'input')}: {REMADE}", transformation.id)
    feeder_control.expect_work(batch, transformation)
