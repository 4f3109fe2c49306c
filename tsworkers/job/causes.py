"""Saying why a job failed, in words that other jobs failing the same way share."""

import re
import signal
from pathlib import Path

from tsworkers.cwl.run import Result
from tsworkers.job.logs import tail
from tsworkers.job.payload import Payload
from tsworkers.model import limits


def cause(payload: Payload, result: Result) -> str:
    """Also adds to the log what the last command wrote to a stderr file of its own."""
    command, code = payload.last, payload.usage.exit_code
    if command and command.stderr_path:
        with payload.log.open("ab") as log:
            log.write(tail(Path(command.stderr_path), limits.LOG_BYTES))
    if payload.verdict:
        return payload.verdict
    if not (command and code and payload.failed):
        return _generalised(result.errors[0]) if result.errors else "the CWL process failed"
    program = Path(command.arguments[0]).name
    how = f"exited with code {code}" if code > 0 else f"died: {signal.strsignal(-code)}"
    if payload.exceeded == "memory":
        how += ", probably for want of memory"
    last_line = tail(payload.log).decode(errors="replace").strip().rpartition("\n")[2]
    return f"{program} {how}: {_generalised(last_line)}" if last_line else f"{program} {how}"


def _generalised(text: str) -> str:
    """A message without the paths and numbers that differ between failures with one cause."""
    return re.sub(r"\S*/\S+|\d+", "…", " ".join(text.split()))[:200]
