"""What a batch system gave the job that this process is part of."""

import os
import re
from contextlib import suppress
from pathlib import Path


def allocated_memory_mb() -> int | None:
    """It may be the site's default, which only the scheduler knows."""
    env = os.environ
    with suppress(KeyError, ValueError):
        return int(env["SLURM_MEM_PER_NODE"])
    with suppress(KeyError, ValueError):
        return int(env["SLURM_MEM_PER_CPU"]) * int(env["SLURM_CPUS_ON_NODE"])
    with suppress(KeyError, OSError):
        slot = Path(env["_CONDOR_MACHINE_AD"]).read_text(errors="replace")
        if found := re.search(r"^Memory = (\d+)$", slot, re.MULTILINE):
            return int(found[1])
    return None
