"""Actions that judge a scout."""

import math

from pydantic import Field, NonNegativeInt, PositiveFloat

from tsworkers.plugins import (
    LIVE_PARCELS,
    MIB,
    ActionResult,
    InputStatus,
    ParcelStatus,
    SignOff,
    Strict,
    Verdict,
    WorkgraphView,
    plural,
)

# A sample seldom holds the largest job.
HEADROOM = 1.25
# CWL's default. A short job can end before its memory is sampled.
LEAST_MEMORY_MB = 256


class SuccessRateArgs(Strict):
    min_success_rate: float = Field(0.9, ge=0, le=1)
    min_passed: NonNegativeInt = 1


def check_success_rate(*, action_args: SuccessRateArgs, view: WorkgraphView) -> Verdict:
    """Check that enough jobs succeeded in each transformation, and enough of the sample was processed."""
    transformations = view.members()
    faults, rates = [], []
    for transformation in transformations:
        done = transformation.parcels.count(ParcelStatus.DONE) - transformation.reused
        if ended := done + transformation.parcels.count(ParcelStatus.FAILED):
            rates.append(f"{transformation.name} {done}/{ended}")
            if done / ended < action_args.min_success_rate:
                faults.append(
                    f"{done} of {transformation.name}'s {ended} jobs succeeded, "
                    f"below the rate of {action_args.min_success_rate}"
                )
    passed = sum(
        transformation.inputs.count(InputStatus.PROCESSED)
        for transformation in transformations
        if transformation.definition.workgraph_input and transformation.definition.process
    )
    if passed < action_args.min_passed:
        if any(
            transformation.runs and transformation.parcels.count(*LIVE_PARCELS)
            for transformation in transformations
        ):
            return Verdict(ActionResult.PENDING, f"{plural(passed, 'input')} processed so far")
        faults.append(f"{plural(passed, 'input')} processed, fewer than {action_args.min_passed}")
    if faults:
        return Verdict(ActionResult.FAILED, "; ".join(faults))
    return Verdict(ActionResult.PASSED, f"jobs that succeeded: {', '.join(rates) or 'none ran'}")


class ResourceArgs(Strict):
    max_cpu_hours: PositiveFloat | None = Field(None, description="For one job, on average.")
    max_memory_gb: PositiveFloat | None = Field(None, description="For the largest job.")


def estimate_resource_usage(*, action_args: ResourceArgs, view: WorkgraphView) -> Verdict:
    """Write what the scout's jobs needed into the requirements, if it is within the limits."""
    faults, notes, requirements = [], [], {}
    for transformation in view.members():
        used = view.consumption(transformation)
        if not (used.parcels and transformation.definition.process):
            continue
        hours, gigabytes = used.cpu_seconds / used.parcels / 3600, used.peak_memory_bytes / 1e9
        notes.append(f"{transformation.name}: {hours:.3g} CPU hours and {gigabytes:.3g} GB a job")
        if hours > (action_args.max_cpu_hours or math.inf):
            faults.append(f"{notes[-1]}, above max_cpu_hours of {action_args.max_cpu_hours}")
        if gigabytes > (action_args.max_memory_gb or math.inf):
            faults.append(f"{notes[-1]}, above max_memory_gb of {action_args.max_memory_gb}")
        measured_mb = math.ceil(used.peak_memory_bytes * HEADROOM / MIB)
        requirements[transformation.name] = {
            "memory_mb": max(measured_mb, transformation.requirements.memory_mb or LEAST_MEMORY_MB),
            "expected_seconds": max(math.ceil(used.longest_seconds * HEADROOM), 1),
        }
        request = transformation.definition.request
        if request and "memory_mb" in request.open and not transformation.requirements.memory_mb:
            # One figure would replace each job's own.
            del requirements[transformation.name]["memory_mb"]
    if faults:
        return Verdict(ActionResult.FAILED, "; ".join(faults), requirements=requirements)
    return Verdict(ActionResult.PASSED, "; ".join(notes) or "no job ran", requirements=requirements)


def manual_approval(*, action_args: SignOff) -> Verdict:
    """Fail until a person forces this action, which is how they approve."""
    by = f" by a {action_args.role}" if action_args.role else ""
    return Verdict(ActionResult.FAILED, f"waiting for a sign-off{by}")
