"""The `simulated` backend: no payload and no bytes, to rehearse a workgraph at full size."""

import random
from collections.abc import Collection, Sequence

from tsworkers.backends.in_database import CANCELLED, InDatabase
from tsworkers.db import simulated_jobs
from tsworkers.model.jobs import (
    Ending,
    InPortions,
    Job,
    Outcome,
    OutputFile,
    Portion,
    StatusReport,
    Usage,
    Whole,
)
from tsworkers.ports import Ended

# What a job makes from seeds, which have no size of their own.
BYTES_PER_SEED = 100_000_000


class Simulated(InDatabase):
    table = "simulated_jobs"
    enforces_slots = False

    def capacity(self) -> None:
        """Report no limit on the number of jobs."""

    def submit(self, jobs: Sequence[Job]) -> None:
        simulation = self._transformation.workgraph.simulation
        seed = simulation.seed
        dice = random.Random(None if seed is None else f"{seed}/{jobs[0].parcel_id}")
        rows = [
            {"token": job.token, "parcel_id": job.parcel_id, "outcome": self._outcome(job, dice)}
            for job in jobs
        ]
        simulated_jobs.enqueue(self._db, self._transformation.id, simulation.duration_seconds, rows)

    def cancel(self, tokens: Collection[str]) -> None:
        simulated_jobs.cancel(self._db, tokens, CANCELLED)

    def poll(self, after_parcel_id: int, limit: int) -> list[Ended]:
        return simulated_jobs.ended(self._db, self._transformation.id, after_parcel_id, limit)

    def next_poll_seconds(self) -> float | None:
        return simulated_jobs.seconds_to_next_end(self._db, self._transformation.id)

    def _outcome(self, job: Job, dice: random.Random) -> Outcome:
        simulation = self._transformation.workgraph.simulation
        seconds = simulation.duration_seconds
        failed = dice.random() < simulation.failure_rate
        usage = Usage(exit_code=int(failed), wall_seconds=seconds, cpu_seconds=seconds)
        if failed:
            return Outcome(ending=Ending.FAILED, reason="simulated failure", usage=usage)
        size = simulation.output_bytes
        if size is None:
            size = sum(i.lfn_size if i.lfn else BYTES_PER_SEED for i in job.inputs)
        return Outcome(
            ending=Ending.SUCCEEDED,
            usage=usage,
            outputs=[
                OutputFile(output=name, path=f"{name}/simulated", size=size, checksum="simulated")
                for name in job.outputs
            ],
            report=_half_done(job) if dice.random() < simulation.partial_rate else None,
        )


def _half_done(job: Job) -> StatusReport:
    """Build a report in which everything succeeded but the second half of the last input."""
    *whole, last = job.inputs
    done, left = (
        Portion(data={"part": f"{last.descriptor.get('part', '')}{half}"}) for half in "ab"
    )
    entries: dict[int, Whole | InPortions] = {i.id: Whole(action="SUCCESS") for i in whole}
    return StatusReport(
        entries | {last.id: InPortions(action="SPLIT", SUCCESS=[done], FAILURE=[left])}
    )
