"""A transformation's constants: each job must see the versions that were submitted."""

from tsworkers.db import pins
from tsworkers.engine.work import Work
from tsworkers.job.checks import Checks, FilesChanged
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import BadRequest
from tsworkers.storage.versions import stored_constants


def names(transformation: Transformation) -> list[str]:
    constants = {} if transformation.workgraph.simulated else transformation.definition.constants
    return [constant.lfn for constant in stored_constants(constants)]


def fault(work: Work, transformation: Transformation) -> str | None:
    """Return why the jobs cannot run if a constant has changed or is missing, or else None."""
    if not (lfns := names(transformation)):
        return None
    checks = Checks(
        work.runtime.storage,
        pins.versions(work.db, transformation.workgraph.key, transformation.id, lfns),
    )
    try:
        checks.before()
    except FilesChanged as error:
        lfn, what = next(iter(error.faults.items()))
        return f"its constant {lfn} {what}. Put it back as it was, or `revise` the workgraph"
    except BadRequest as error:
        return str(error).rstrip(".")
    pins.restamp(work.db, checks.restamps)
    return None
