"""HandleFailedInput hooks: retry, split or quarantine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import NonNegativeFloat, PositiveInt

from tsworkers.plugins import (
    FailedInput,
    Failure,
    FailureDecision,
    Quarantine,
    Retry,
    Split,
    Strict,
)

LONGEST_DELAY_SECONDS = 300


class RetryArgs(Strict):
    max_errors: PositiveInt = 3
    max_lost: PositiveInt = 20
    backoff_seconds: NonNegativeFloat = 1

    def delay(self, failures: int) -> float:
        return min(self.backoff_seconds * 2.0 ** min(failures - 1, 30), LONGEST_DELAY_SECONDS)


def retry_until_max_errors(
    *, hook_args: RetryArgs, failed_inputs: Sequence[FailedInput]
) -> Iterator[FailureDecision]:
    """Retry a group whole once, then in halves; quarantine only an input that fails alone."""
    for group in _as_they_failed(failed_inputs):
        yield from _decide(hook_args, group)


class SplitArgs(RetryArgs):
    key: str = "range"
    min_size: PositiveInt = 1


def split_on_failure(
    *, hook_args: SplitArgs, failed_inputs: Sequence[FailedInput]
) -> Iterator[FailureDecision]:
    """As RetryUntilMaxErrors, but halve the [start, stop) range of an input that fails alone."""
    for group in _as_they_failed(failed_inputs):
        blamed = len(group) == 1 and group[0].failure in (Failure.JOB, Failure.REPORTED)
        match group[0].descriptor.get(hook_args.key):
            case [int(start), int(stop)] if blamed and stop - start >= 2 * hook_args.min_size:
                middle = (start + stop) // 2
                yield Split(
                    group[0].id, [{hook_args.key: [start, middle]}, {hook_args.key: [middle, stop]}]
                )
            case _:
                yield from _decide(hook_args, group)


def _as_they_failed(failed_inputs: Sequence[FailedInput]) -> list[list[FailedInput]]:
    """Group the inputs that failed together. One that a status report names is a group by itself."""
    groups = defaultdict(list)
    for failed in failed_inputs:
        shared = failed.failure in (Failure.JOB, Failure.LOST)
        groups[failed.parcel_id, None if shared else failed.id].append(failed)
    return list(groups.values())


def _decide(args: RetryArgs, group: list[FailedInput]) -> Iterator[FailureDecision]:
    ids = [failed.id for failed in group]
    failure = group[0].failure
    if failure is Failure.NOT_TRIED:
        yield Retry(ids)
        return
    if failure is Failure.LOST:
        count, budget = min(failed.lost_count for failed in group), args.max_lost
        # Losing a worker says little about the inputs, until it keeps happening to these.
        whole = count < budget
        delay = args.backoff_seconds
    else:
        count, budget = min(failed.error_count for failed in group), args.max_errors
        whole = count == 1
        delay = args.delay(min(count, budget))
    atomic = len(ids) == 1 or not group[0].divisible
    if atomic and count >= budget:
        yield Quarantine(ids)
    elif atomic or whole:
        yield Retry(ids, delay, together=failure is not Failure.REPORTED)
    else:
        for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
            yield Retry(half, args.backoff_seconds, together=True)
