"""Changes that operators and hooks make to a feeder.

Each change increments the feeder's epoch, so that a feed already under way cannot commit.
"""

from collections.abc import Collection

from pydantic import BaseModel, ValidationError

from tsworkers.db import feeders, pins, workgraphs
from tsworkers.engine.changes import holds
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import BadRequest, explain, suggest
from tsworkers.model.identity import Json
from tsworkers.model.statuses import Closing, Role, Stopper
from tsworkers.plugins import registry


def disable(batch: Batch, transformation: Transformation, by: Stopper) -> None:
    feeders.switch(batch.db, transformation.id, by)
    batch.log("feeder disabled", transformation.id)
    holds.set_hold(batch, transformation, Role.FEED, None)
    batch.wake_transformation(transformation)


def enable(batch: Batch, transformation: Transformation) -> None:
    feeders.switch(batch.db, transformation.id, None)
    batch.log("feeder enabled", transformation.id)
    expect_work(batch, transformation)


def watches(transformation: Transformation) -> bool:
    """Whether the feeder watches for new files, and stops by itself in a drain after feeding them."""
    plugin = registry.load("feeder", transformation.feeder.name)
    return "draining" in plugin.parameters and bool(transformation.feeder.args.get("watch"))


def changed_args(
    transformation: Transformation, changes: Json, removed: Collection[str] = ()
) -> BaseModel:
    plugin, args = registry.load("feeder", transformation.feeder.name), transformation.feeder.args
    for name in plugin.unknown_arguments(changes):
        raise BadRequest(f"{plugin} has no argument '{name}'. {suggest(name, plugin.arguments)}")
    for name in set(removed) - args.keys():
        raise BadRequest(f"{plugin} is not given '{name}'. {suggest(name, args)}")
    try:
        return plugin.parse({k: v for k, v in (args | changes).items() if k not in removed})
    except ValidationError as error:
        raise BadRequest(f"{plugin} refuses these arguments: {explain(error)}") from None


def set_args(
    batch: Batch, transformation: Transformation, changes: Json, removed: Collection[str] = ()
) -> None:
    parsed = changed_args(transformation, changes, removed)
    args = parsed.model_dump(mode="json", by_alias=True, exclude_unset=True)
    workgraphs.update_transformation(batch.db, transformation.id, feeder_args=args)
    gone = f", without {', '.join(removed)}" if removed else ""
    batch.log(f"feeder arguments set: {changes}{gone}", transformation.id)
    if not all(name.startswith("scouting_") for name in (*changes, *removed)):
        # It is no longer the feeder that was submitted, so it owes us none of that one's files.
        pins.forget_awaited(batch.db, transformation.id)
        holds.set_hold(batch, transformation, Role.FEED, None)
    revive(batch, transformation)


def rewind(batch: Batch, transformation: Transformation) -> None:
    workgraphs.update_transformation(batch.db, transformation.id, feeder_state={})
    batch.log("feeder rewound", transformation.id)
    revive(batch, transformation)


def sample_of(transformation: Transformation) -> tuple[str, float | None] | None:
    """Return the name and value of the feeder argument that sizes the scouting sample, if any."""
    plugin = registry.load("feeder", transformation.feeder.name)
    if not (
        transformation.external and (argument := plugin.sample_argument(transformation.feeder.args))
    ):
        return None
    value = getattr(plugin.parse(transformation.feeder.args), argument)
    return argument, value if isinstance(value, int | float) else None


def revive(batch: Batch, transformation: Transformation) -> None:
    """Make a feeder run again, enabling it if it was disabled only because it was exhausted."""
    # A drain or a halt means that nothing more is to come in from outside.
    closed = transformation.external and transformation.workgraph.closing
    expect_work(batch, transformation, own_feeder=not closed)


def expect_work(batch: Batch, transformation: Transformation, *, own_feeder: bool = False) -> None:
    """Re-enable the exhausted feeders downstream of a transformation that may get new work."""
    below = workgraphs.descendants(batch.db, transformation.id)
    halted = transformation.workgraph.closing is Closing.HALT
    revived = feeders.revive(
        batch.db, [transformation.id], [Stopper.EXHAUSTION] if own_feeder else []
    )
    revived += feeders.revive(batch.db, below, [] if halted else [Stopper.EXHAUSTION, Stopper.HALT])
    for transformation_id in revived:
        batch.log("feeder enabled again: there may be more to feed", transformation_id)
    if transformation.workgraph.guard_suspended:
        workgraphs.update(batch.db, batch.key, guard_suspended=False)
    batch.wake(Role.FEED, transformation.id, *below)
    batch.wake(Role.STEER, batch.key)


def make_up_shortfall(batch: Batch, transformation: Transformation) -> None:
    """Re-enable a feeder that counts events, so that it replaces those that will never be produced."""
    if transformation.definition.counts and not transformation.workgraph.stopping:
        revive(batch, transformation)
