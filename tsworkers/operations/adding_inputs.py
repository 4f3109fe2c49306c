"""Adding inputs to a transformation by hand."""

import tempfile
from pathlib import Path

from tsworkers.db import catalogue, inputs, pins, workgraphs
from tsworkers.db.catalogue import FileRow
from tsworkers.engine import transitions
from tsworkers.engine.changes import feeder_control
from tsworkers.engine.changes.input_rows import input_row
from tsworkers.engine.files import in_place
from tsworkers.engine.work import Work
from tsworkers.model.cells import value_of
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import BadRequest, NotFound
from tsworkers.model.identity import Json
from tsworkers.model.queries import CatalogueFile
from tsworkers.model.reports import Changed
from tsworkers.model.requests import NewInput, NewInputs
from tsworkers.model.statuses import InputStatus, Role
from tsworkers.model.wording import plural
from tsworkers.operations.legality import require
from tsworkers.operations.references import commanding, find_transformation
from tsworkers.plugins import registry


def add(work: Work, reference: str, name: str, request: NewInputs) -> Changed:
    transformation = find_transformation(work.db, reference, name)
    require(transformation.workgraph, "inputs")
    files = catalogue.by_lfn(work.db, (new.lfn for new in request.inputs))
    for new in request.inputs:
        if new.lfn is not None and not (new.lfn in files and files[new.lfn].replicas):
            raise NotFound(f"The catalogue has no replica of '{new.lfn}'. Nothing was added.")
    rows = [
        _row(new, files.get(new.lfn or ""))
        for new in _not_there(work, transformation, request.inputs)
    ]
    _require_usable(work, transformation, rows)
    new_pins, _ = in_place.missing_pins(work, transformation.workgraph, files)
    with commanding(work, transformation.workgraph.key) as (batch, _):
        transformation = batch.transformation(transformation.id)
        require(transformation.workgraph, "inputs")
        # The feeder may have come to some of them meanwhile.
        left = {new.lfn for new in _not_there(work, transformation, request.inputs)}
        rows = [row for row in rows if row["lfn"] in left]
        pins.add(batch.db, batch.key, new_pins)
        added = len(transitions.add_inputs(batch, transformation, InputStatus.UNASSIGNED, rows))
        if added:
            batch.log(f"added {plural(added, 'input')}", transformation.id)
            feeder_control.expect_work(batch, transformation)
            batch.wake(Role.PACK, transformation.id)
    there = len(request.inputs) - added
    return Changed(
        message=f"Added {plural(added, 'input')}, besides {there} already there.", count=added
    )


def _not_there(work: Work, transformation: Transformation, asked: list[NewInput]) -> list[NewInput]:
    """Return the requested inputs that the transformation does not have yet.

    An existing input matches if it has the same file and at least the given descriptor values.
    """
    lfns = {new.lfn for new in asked if new.lfn}
    there: dict[str | None, list[Json]] = {}
    for row in inputs.of_files(work.db, transformation.id, lfns, InputStatus) if lfns else ():
        there.setdefault(row.lfn, []).append(row.descriptor)
    return [
        new
        for new in asked
        if not any(known | new.descriptor == known for known in there.get(new.lfn, ()))
    ]


def _row(new: NewInput, file: FileRow | None) -> Json:
    """Build an input's row. A file with no descriptor gets the one that an edge or a query would give."""
    descriptor = new.descriptor
    if file and not descriptor:
        own = file.descriptor
        descriptor = CatalogueFile(file.lfn, 0, file.metadata).descriptor if own is None else own
    try:
        # An empty mask tells the audit that no feeder is to account for it.
        return input_row(new.lfn, file.size if file else 0, descriptor) | {"mask": []}
    except ValueError as error:
        raise BadRequest(f"Nothing was added: {error}.") from None


def _require_usable(work: Work, transformation: Transformation, rows: list[Json]) -> None:
    packer = transformation.definition.packer
    keys = registry.attribute("packer", packer, "required_keys") or ()
    faults = [
        f"its descriptor lacks '{key}', which {packer.name} needs"
        for row in rows
        for key in keys
        if value_of(row["descriptor"], key) is None
    ]
    if transformation.definition.transfer:
        faults += ("it moves files, so it needs an LFN" for row in rows if not row["lfn"])
    elif transformation.definition.driving_input is None:
        faults.append("it has no fed input, and runs once")
    else:
        faults += _misfits(work, transformation, transformation.definition.driving_input, rows)
    if faults:
        raise BadRequest(
            f"{transformation.reference} cannot use that input: {faults[0]}. Nothing was added."
        )


def _misfits(
    work: Work, transformation: Transformation, driving: str, rows: list[Json]
) -> list[str]:
    # cwltool takes a second to import.
    from tsworkers.cwl import load  # noqa: PLC0415
    from tsworkers.job.binding import unusable  # noqa: PLC0415

    stored = workgraphs.process(work.db, transformation.definition.process)
    with load.SCHEMAS_IN_USE, tempfile.TemporaryDirectory(prefix="tsworkers-") as directory:
        process = load.load(stored, Path(directory).resolve())
        found = (unusable(process, driving, row["lfn"], row["descriptor"]) for row in rows)
        return list(filter(None, found))
