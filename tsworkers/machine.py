"""How much of this machine a process may use, which in a pod or a batch job is not all of it."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


def usable_cores() -> int:
    quotas = [
        *_limits("", "cpu.max"),
        *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([len(os.sched_getaffinity(0)), *(math.ceil(q / period) for q, period in quotas)])


def usable_memory_bytes() -> int:
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([total, *(limit for (limit,) in limits)])


def usable_gpus() -> list[str]:
    """By the names that CUDA_VISIBLE_DEVICES takes."""
    if (visible := os.environ.get(VISIBLE_GPUS)) is None:
        return [str(index) for index, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]
    names = map(str.strip, visible.split(","))
    # People hide every device with a name that is none, such as -1.
    return [name for name in names if name.isdigit() or name.startswith(("GPU-", "MIG-"))]


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for our cgroup and each above it. Version 2 has no controller."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller not in controllers.split(","):
                continue
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                folder = CGROUPS / controller / group
                # Where there is no limit, a file says `max` or -1.
                with suppress(OSError, ValueError):
                    numbers = [int(n) for f in files for n in (folder / f).read_text().split()]
                    if min(numbers) > 0:
                        yield numbers
