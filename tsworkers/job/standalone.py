"""Running one CWL process here and now, through the wrapper that the backends use."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Event, Thread
from typing import Any

from tsworkers.cwl import run as cwl
from tsworkers.cwl.documents import Unsupported, open_document, present
from tsworkers.job.causes import cause
from tsworkers.job.logs import tail
from tsworkers.job.payload import Guardian, Payload
from tsworkers.model.errors import BadRequest, TsworkersError

ECHO_SECONDS = 0.1


class ProcessFailed(TsworkersError):
    """The process ran, and did not succeed."""


def run_document(
    document: str, inputs: str | None, outdir: Path, *, quiet: bool
) -> Mapping[str, Any]:
    """Returns the output object, whose files are in `outdir`."""
    process, values = open_document(document, inputs)
    make_outdir(outdir)
    with tempfile.TemporaryDirectory(prefix="tsworkers-", ignore_cleanup_errors=True) as scratch:
        directory = Path(scratch).resolve()
        path = os.environ.get("PATH", os.defpath)
        payload = Payload.of(process, Guardian(), directory / "log", path, Event())
        with nullcontext() if quiet else _echoing(payload.log):
            result = cwl.run(process, values, directory, payload.launch, outdir)
        if result.succeeded and not payload.verdict:
            present(result.outputs)
            return result.outputs
        if result.unsupported:
            raise Unsupported(f"Cannot run {document}: {result.errors[0]}")
        said = tail(payload.log).decode(errors="replace").splitlines() if quiet else []
        # With no command to blame, cwltool's own words say it all.
        blame = [cause(payload, result)] if payload.verdict or payload.usage.exit_code else []
        lines = [*said, *result.errors, ": ".join([f"{document} failed", *blame])]
        raise ProcessFailed("\n".join(lines))


def make_outdir(outdir: Path) -> None:
    """Before the work is done, not after."""
    try:
        outdir.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=outdir).close()
    except OSError as error:
        raise BadRequest(f"Cannot write to {outdir}: {error.strerror}. Change --outdir.") from None


@contextmanager
def _echoing(log: Path) -> Iterator[None]:
    """Copy a log to stderr as it grows."""
    log.touch()
    done = Event()

    def copy() -> None:
        with log.open(errors="replace", newline="") as stream:
            while True:
                last = done.wait(ECHO_SECONDS)
                print(stream.read(), end="", file=sys.stderr, flush=True)
                if last:
                    return

    copier = Thread(target=copy)
    copier.start()
    try:
        yield
    finally:
        done.set()
        copier.join()
