"""ScoutingToApproving hooks, which decide when enough has been scouted."""

import time
from collections.abc import Iterator

from pydantic import Field, PositiveFloat, PositiveInt

from tsworkers.plugins import (
    AcceptScout,
    ExtendScout,
    Flush,
    HookOperation,
    InputStatus,
    Json,
    SetHookState,
    Strict,
    WorkgraphView,
)

# A flush leaves no trace, so a pool that stays as it was for this long is being held on purpose.
FLUSH_PATIENCE_SECONDS = 5


def accept_when_settled(*, hook_state: Json, view: WorkgraphView) -> Iterator[HookOperation]:
    """Accept the scout once nothing can move without a person."""
    yield from _when_settled(hook_state, view, AcceptScout())


class StagesArgs(Strict):
    stages: list[PositiveInt | PositiveFloat] = Field(min_length=1)


def scout_in_stages(
    *, hook_args: StagesArgs, hook_state: Json, sample: float | None, view: WorkgraphView
) -> Iterator[HookOperation]:
    """Scout with ever larger samples, in the feeder's own unit, stopping if an input is quarantined."""
    stages = sorted(hook_args.stages)
    if not hook_state:
        yield ExtendScout(stages[0])
        yield SetHookState({"begun": True})
        return
    higher = [stage for stage in stages if sample is not None and stage > sample]
    troubled = any(
        transformation.inputs.count(InputStatus.PROBLEMATIC) for transformation in view.members()
    )
    operation = ExtendScout(higher[0]) if higher and not troubled else AcceptScout()
    yield from _when_settled(hook_state, view, operation)


def _when_settled(
    state: Json, view: WorkgraphView, operation: HookOperation
) -> Iterator[HookOperation]:
    """Yield an operation once the workgraph is idle, first flushing the inputs that packers hold back."""
    if view.busy():
        return
    pools = {
        transformation.name: [waiting, transformation.parcels.count()]
        for transformation in view.members()
        if transformation.runs and (waiting := transformation.inputs.count(InputStatus.UNASSIGNED))
    }
    if pools and pools != state.get("flushed"):
        yield SetHookState(state | {"flushed": pools, "at": time.time()})
    elif not pools or time.time() - state["at"] > FLUSH_PATIENCE_SECONDS:
        yield operation
        return
    yield from map(Flush, pools)
