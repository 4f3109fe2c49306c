"""Hooks that run while a transformation or a workgraph is Active."""

import time
from collections.abc import Iterator

from pydantic import Field, PositiveFloat, PositiveInt

from tsworkers.plugins import (
    DisableFeeder,
    Flush,
    Flushes,
    HookOperation,
    InputStatus,
    Json,
    ParcelStatus,
    Pause,
    SetHookState,
    Strict,
    Transformation,
    Workgraph,
    WorkgraphView,
)


class FailureRateArgs(Strict):
    max_failure_rate: float = Field(0.5, ge=0, lt=1)
    min_parcels: PositiveInt = 20


def pause_on_failure_rate(
    *, hook_args: FailureRateArgs, hook_state: Json, transformation: Transformation
) -> Iterator[HookOperation]:
    """Pause a transformation when too many of its latest parcels failed."""
    totals = {
        "failed": transformation.parcels.count(ParcelStatus.FAILED),
        "done": transformation.parcels.count(ParcelStatus.DONE) - transformation.reused,
    }
    failed, done = (totals[key] - hook_state.get(key, 0) for key in ("failed", "done"))
    if failed + done < hook_args.min_parcels:
        return
    # Each window is judged alone, so neither old successes nor mended failures count.
    yield SetHookState(totals)
    if failed / (failed + done) > hook_args.max_failure_rate:
        yield Pause(f"{failed} of its last {failed + done} parcels failed")


class FlushArgs(Flushes):
    seconds: PositiveFloat = 3600


def flush_periodically(
    *, hook_args: FlushArgs, hook_state: Json, transformation: Transformation
) -> Iterator[HookOperation]:
    """Flush a transformation whose pool has not been empty for this many seconds."""
    now = time.time()
    if not transformation.inputs.count(InputStatus.UNASSIGNED):
        yield SetHookState({})
    elif "since" not in hook_state:
        yield SetHookState({"since": now})
    elif now - hook_state["since"] >= hook_args.seconds:
        yield Flush()
        yield SetHookState({"since": now})


def reach_target(*, workgraph: Workgraph, view: WorkgraphView) -> Iterator[HookOperation]:
    """Turn off the external feeders once the workgraph's target output holds its files."""
    target = workgraph.definition.target
    if not (target and target.files):
        return
    if sum(map(view.stream_length, workgraph.definition.outputs[target.output])) >= target.files:
        yield from (
            DisableFeeder(transformation.name)
            for transformation in view.members()
            if transformation.external
        )
