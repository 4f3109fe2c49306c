"""Changing a feeder from outside. Each change bumps its epoch, which fences a feed under way."""

from collections.abc import Collection

from pydantic import BaseModel, ValidationError

from tsworkers.db import feeders, pins, workgraphs
from tsworkers.engine import holds
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Member
from tsworkers.model.errors import BadRequest, explain, suggest
from tsworkers.model.identity import Json
from tsworkers.model.statuses import Closing, Role, Stopper
from tsworkers.plugins import registry


def disable(batch: Batch, member: Member, by: Stopper) -> None:
    feeders.switch(batch.db, member.id, by)
    batch.log("feeder disabled", member.id)
    holds.set_hold(batch, member, Role.FEED, None)
    batch.wake_member(member)


def enable(batch: Batch, member: Member) -> None:
    feeders.switch(batch.db, member.id, None)
    batch.log("feeder enabled", member.id)
    expect_work(batch, member)


def watches(member: Member) -> bool:
    """Whether its feeder is to end by itself in a drain, once it has fed all that had come."""
    plugin = registry.load("feeder", member.feeder.name)
    return "draining" in plugin.parameters and bool(member.feeder.args.get("watch"))


def changed_args(member: Member, changes: Json, removed: Collection[str] = ()) -> BaseModel:
    plugin, args = registry.load("feeder", member.feeder.name), member.feeder.args
    for name in plugin.unknown_arguments(changes):
        raise BadRequest(f"{plugin} has no argument '{name}'. {suggest(name, plugin.arguments)}")
    for name in set(removed) - args.keys():
        raise BadRequest(f"{plugin} is not given '{name}'. {suggest(name, args)}")
    try:
        return plugin.parse({k: v for k, v in (args | changes).items() if k not in removed})
    except ValidationError as error:
        raise BadRequest(f"{plugin} refuses these arguments: {explain(error)}") from None


def set_args(batch: Batch, member: Member, changes: Json, removed: Collection[str] = ()) -> None:
    parsed = changed_args(member, changes, removed)
    args = parsed.model_dump(mode="json", by_alias=True, exclude_unset=True)
    workgraphs.update_member(batch.db, member.id, feeder_args=args)
    gone = f", without {', '.join(removed)}" if removed else ""
    batch.log(f"feeder arguments set: {changes}{gone}", member.id)
    if not all(name.startswith("scouting_") for name in (*changes, *removed)):
        # It is no longer the feeder that was submitted, so it owes us none of that one's files.
        pins.forget_awaited(batch.db, member.id)
        holds.set_hold(batch, member, Role.FEED, None)
    revive(batch, member)


def rewind(batch: Batch, member: Member) -> None:
    workgraphs.update_member(batch.db, member.id, feeder_state={})
    batch.log("feeder rewound", member.id)
    revive(batch, member)


def sample_of(member: Member) -> tuple[str, float | None] | None:
    """The argument that sizes a member's scouting sample and its value, if there is one."""
    plugin = registry.load("feeder", member.feeder.name)
    if not (member.external and (argument := plugin.sample_argument(member.feeder.args))):
        return None
    value = getattr(plugin.parse(member.feeder.args), argument)
    return argument, value if isinstance(value, int | float) else None


def revive(batch: Batch, member: Member) -> None:
    """Let a feeder look again: if only exhaustion turned it off, it is on again."""
    # A drain or a halt means that nothing more is to come in from outside.
    closed = member.external and member.workgraph.closing
    expect_work(batch, member, own_feeder=not closed)


def expect_work(batch: Batch, member: Member, *, own_feeder: bool = False) -> None:
    """A member may get new work, so the feeders below it are no longer exhausted."""
    below = workgraphs.descendants(batch.db, member.id)
    halted = member.workgraph.closing is Closing.HALT
    revived = feeders.revive(batch.db, [member.id], [Stopper.EXHAUSTION] if own_feeder else [])
    revived += feeders.revive(batch.db, below, [] if halted else [Stopper.EXHAUSTION, Stopper.HALT])
    for member_id in revived:
        batch.log("feeder enabled again: there may be more to feed", member_id)
    if member.workgraph.guard_suspended:
        workgraphs.update(batch.db, batch.key, guard_suspended=False)
    batch.wake(Role.FEED, member.id, *below)
    batch.wake(Role.STEER, batch.key)


def make_up_shortfall(batch: Batch, member: Member) -> None:
    """Some of a member's events will never be produced; a feeder that counts them must hear."""
    if member.definition.counts and not member.workgraph.stopping:
        revive(batch, member)
