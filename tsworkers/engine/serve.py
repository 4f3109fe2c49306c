"""Handling one wake-up: a time slice of one role's work, under that role's mutex."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tsworkers.db import locks, wakeups
from tsworkers.db.session import DatabaseUnavailable
from tsworkers.engine.act.role import act
from tsworkers.engine.complete.role import complete
from tsworkers.engine.dispatch.role import dispatch
from tsworkers.engine.feed.role import feed
from tsworkers.engine.pack.role import pack
from tsworkers.engine.steer.role import steer
from tsworkers.engine.work import AT_ONCE, Again, Runtime, Work
from tsworkers.model.errors import PluginError, TsworkersError
from tsworkers.model.identity import Json, storable
from tsworkers.model.statuses import Role

_ROLES: dict[Role, Callable[[Work, int], Again]] = {
    Role.FEED: feed,
    Role.PACK: pack,
    Role.DISPATCH: dispatch,
    Role.COMPLETE: complete,
    Role.ACT: act,
    Role.STEER: steer,
}


def serve(
    runtime: Runtime, role: Role, subject: int, *, wanted: bool = False, flush: Json | None = None
) -> str:
    """Run a role for one time slice, and return a short summary of what it did.

    An error is recorded for `status`, and raised.

    `wanted` is for senders that cannot record their wake-up themselves. A flush, which nothing
    records, waits for the mutex and sends itself again until it is done.
    """
    settings = runtime.settings
    patience = 0 if flush is None else 2 * settings.slice_seconds
    with runtime.database.session() as db:
        work = Work(runtime, db)
        if wanted:
            wakeups.want(db, {(role, subject): False})
        with locks.mutex(db, role, subject, wait_seconds=patience) as held:
            again = _slice(work, role, subject, flush) if held else AT_ONCE
        if flush is not None and again == AT_ONCE:
            runtime.waker.flush(subject, flush)
        # Whoever found the mutex held has left its work to us, whatever `sent_at` says.
        elif held and wakeups.claim_owed(db, role, 0, subject):
            runtime.waker.wake(role, subject)
    done = ", ".join(what.format(count) for what, count in work.tally.items() if count)
    return done or ("nothing to do" if held else "left to the task that holds the mutex")


def _slice(work: Work, role: Role, subject: int, flush: Json | None) -> Again:
    backoff = work.settings.max_backoff_seconds
    wanted = wakeups.begin(work.db, role, subject, forced=flush is not None, max_backoff=backoff)
    if wanted is None:
        return None
    work.start_slice()
    try:
        again = (_ROLES[role] if flush is None else partial(pack, flush=flush))(work, subject)
    except Exception as error:
        message = storable(str(error) if isinstance(error, TsworkersError) else repr(error))
        # On another connection: this one may be what failed.
        with suppress(DatabaseUnavailable), work.runtime.database.session() as db:
            at_fault = isinstance(error, PluginError)
            wakeups.fail(db, role, subject, message, plugin=at_fault, max_backoff=backoff)
        raise
    wakeups.finish(work.db, role, subject, wanted, again)
    return again
