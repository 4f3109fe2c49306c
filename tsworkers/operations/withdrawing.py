"""Marking files as bad, or as good again, and finding the deliverables that descend from one."""

from tsworkers.db import catalogue, streams, withdrawals
from tsworkers.db.session import Session
from tsworkers.engine.files import constants
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformations
from tsworkers.model.errors import BadRequest, NotFound
from tsworkers.model.queries import Conditions
from tsworkers.model.reports import Changed
from tsworkers.model.requests import Withdrawal
from tsworkers.model.wording import plural

TAINTED_SHOWN = 100


def withdraw(work: Work, request: Withdrawal) -> Changed:
    count = withdrawals.withdraw(work.db, _chosen(work, request), request.reason, work.author)
    advice = "`tsworkers revise W --start` brings a workgraph's outputs up to date."
    return Changed(message=f"Withdrew {plural(count, 'file')}. {advice}", count=count)


def restore(work: Work, request: Withdrawal) -> Changed:
    count = withdrawals.restore(work.db, _chosen(work, request), request.reason, work.author)
    return Changed(message=f"Restored {plural(count, 'file')}.", count=count)


def _chosen(work: Work, request: Withdrawal) -> list[int]:
    if bool(request.lfns) == bool(request.metadata):
        raise BadRequest("Name the files, or give their metadata with --meta, but not both.")
    if request.metadata:
        if found := withdrawals.matching(work.db, Conditions.equal_to(request.metadata)):
            return found
        wanted = " and ".join(f"{key}={value}" for key, value in request.metadata.items())
        raise NotFound(f"No catalogued file has {wanted}. Nothing was changed.")
    lfns = [lfn.removeprefix("lfn:") for lfn in request.lfns]
    known = catalogue.ids_by_lfn(work.db, lfns)
    for lfn in lfns:
        if lfn not in known:
            raise NotFound(
                f"The catalogue has no file '{lfn}'. Nothing was changed. "
                "`tsworkers files list` shows what it has, and `files add` adds to it."
            )
    return list(known.values())


def tainted(db: Session, transformations: Transformations) -> list[str]:
    """Some deliverables that are withdrawn, or that a withdrawn input, partner or constant went into."""
    workgraph = transformations[0].workgraph
    if workgraph.deletion or not withdrawals.exist(db):
        return []
    known = streams.of_workgraph(db, workgraph.key)
    spoilt = {each.id for each in transformations if withdrawals.among(db, constants.names(each))}
    return withdrawals.tainted(
        db,
        [known[path].id for path in workgraph.definition.delivered],
        [row.id for row in known.values() if row.transformation_id in spoilt],
        TAINTED_SHOWN,
    )
