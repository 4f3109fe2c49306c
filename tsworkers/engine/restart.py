"""The restart routine and the sweeps, which resend the wake-ups that a crash may have lost."""

from tsworkers.db import parcels, wakeups
from tsworkers.engine.files import mounts
from tsworkers.engine.work import Runtime
from tsworkers.model.statuses import Role


def restart(runtime: Runtime) -> int:
    """Hand every stranded parcel to its role, and return how many transformations have any.

    The roles make the repairs under their own mutexes, so this is safe while others work.
    """
    with runtime.database.session() as db:
        mounts.mark_new(db, runtime.storage)
        stranded = parcels.transformations_with_stranded(db)
        wakes = {(role, id_): False for id_ in stranded for role in (Role.DISPATCH, Role.COMPLETE)}
        wakeups.want(db, wakes)
        wakeups.forget_messages(db)
    for role in Role:
        sweep(runtime, role)
    return len(stranded)


def sweep(runtime: Runtime, role: Role) -> int:
    """Send a task to every subject that has work for a role and no message on its way."""
    with runtime.database.session() as db:
        owed = wakeups.claim_owed(db, role, runtime.settings.resend_seconds)
    for subject in owed:
        runtime.waker.wake(role, subject)
    return len(owed)
