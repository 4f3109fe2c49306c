"""Settings of the batch backends."""

import sys
from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from tsworkers.model.hints import Strict


class Batch(Strict):
    setup: str = Field("", description="Bash that runs before each job: modules, conda, exports.")
    python: str | None = Field(
        None, description="The nodes' Python that has tsworkers. Default: the dispatcher's own."
    )
    spool: Path | None = Field(
        None, description="Where payloads and outcomes wait. Default: `spool` in TSWORKERS_HOME."
    )
    max_in_flight: PositiveInt = Field(
        2000, description="About how many parcels it holds, over all transformations."
    )
    array_size: PositiveInt = Field(1000, description="The most jobs in one submission.")
    listing_seconds: PositiveFloat = Field(
        30, description="How long a transformation goes, at most, between listings of the queue."
    )
    missing_seconds: PositiveFloat = Field(
        90, description="A job that is unlisted for this long, and left no outcome, is lost."
    )
    held_seconds: PositiveFloat = Field(
        900, description="A job that stays held for this long is removed, and counts as lost."
    )

    @property
    def interpreter(self) -> str:
        return self.python or sys.executable


class Slurm(Batch):
    """The `slurm` backend. The nodes must share its spool, and every storage element on disk."""

    options: list[str] = Field(
        [], description="Further options of sbatch, such as --constraint=avx2."
    )
    nice: NonNegativeInt = Field(
        100, description="The nice value at priority 0, which leaves room for higher priorities."
    )


class HTCondor(Batch):
    """The `htcondor` backend. The schedd must share its spool; the nodes need share nothing."""

    commands: dict[str, str] = Field({}, description="Further submit commands.")
    mounted: list[str] = Field(
        [], description="Storage elements on disk that the nodes mount. Others' files are sent."
    )
