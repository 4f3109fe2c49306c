"""A feeder has reported that it has no more inputs."""

from tsworkers.db import feeders, pins, workgraphs
from tsworkers.engine.changes import holds
from tsworkers.engine.plugins.call import Call
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Transformation
from tsworkers.model.statuses import Role, Stopper
from tsworkers.model.wording import plural


def end_or_hold(batch: Batch, transformation: Transformation, feeder: Call) -> None:
    """Disable an exhausted feeder, or put it on hold if it found fewer inputs than expected."""
    draining = transformation.external and transformation.workgraph.closing is not None
    shortfall = (
        None
        if draining or not transformation.external
        else _shortfall(batch, transformation, feeder)
    )
    holds.set_hold(batch, transformation, Role.FEED, shortfall)
    if shortfall:
        # The next probe starts over, since what comes back may lie behind the bookmark.
        workgraphs.update_transformation(batch.db, transformation.id, feeder_state={})
        return
    feeders.switch(
        batch.db, transformation.id, Stopper.OPERATOR if draining else Stopper.EXHAUSTION
    )
    batch.log(
        "feeder drained" if draining else "feeder reported exhaustion, disabled", transformation.id
    )
    batch.wake(Role.PACK, transformation.id)
    batch.wake_followers(transformation)


def _shortfall(batch: Batch, transformation: Transformation, feeder: Call) -> str | None:
    """Return the reason to hold a feeder that found fewer inputs than expected, or None."""
    # A scout feeds only its sample.
    sampled = transformation.workgraph.scouting and transformation.inputs.count()
    gone, example = (0, None) if sampled else pins.awaited(batch.db, transformation.id)
    if gone:
        return (
            f"its feeder no longer finds {plural(gone, 'file')} that it found at submission, such "
            f"as {example}. Put back what is missing, or drain the workgraph to go on without"
        )
    may_be_empty = getattr(feeder.args, "allow_empty", True)
    if not (transformation.inputs.count() or may_be_empty or transformation.workgraph.scouting):
        return (
            f"its feeder, {transformation.feeder.name}, finds no input. Correct it with `feeder set`, or if "
            "none is expected, give it `allow_empty: true`"
        )
    return None
