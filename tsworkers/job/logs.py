"""Reading the end of a job's log, and cutting a long one short."""

import os
from pathlib import Path

from tsworkers.model import limits


def shortened(log: Path) -> Path:
    excess = log.stat().st_size - limits.LOG_BYTES
    if excess > 0:
        end = tail(log, limits.LOG_BYTES // 2)
        os.truncate(log, limits.LOG_BYTES // 2)
        with log.open("ab") as stream:
            stream.write(f"\n[{excess} bytes of this log were left out]\n".encode() + end)
    return log


def tail(file: Path, size: int = limits.LOG_TAIL_BYTES) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - size))
        return stream.read(size)
