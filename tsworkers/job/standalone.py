"""Running one CWL process here and now, through the wrapper that the backends use."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from threading import Event, Thread
from typing import Any

from tsworkers.cwl import run as cwl
from tsworkers.cwl.documents import Unsupported, local_files, open_document, present
from tsworkers.job.causes import cause
from tsworkers.job.logs import tail
from tsworkers.job.payload import Machine, Payload
from tsworkers.job.protection import Protection
from tsworkers.model.errors import TsworkersError
from tsworkers.outdir import receiving
from tsworkers.settings import load_settings

ECHO_SECONDS = 0.1


class ProcessFailed(TsworkersError):
    """The process ran, and did not succeed."""


def run_document(
    document: str, inputs: str | None, outdir: Path, *, quiet: bool
) -> Mapping[str, Any]:
    """Returns the output object, whose files are in `outdir`."""
    process, values = open_document(document, inputs)
    settings = load_settings()
    with (
        receiving(outdir) as arrivals,
        tempfile.TemporaryDirectory(prefix="tsworkers-", ignore_cleanup_errors=True) as scratch,
        closing(Machine(os.environ.get("PATH", os.defpath), settings.linger_seconds)) as machine,
    ):
        directory = Path(scratch).resolve()
        protection = Protection(directory, settings.writable)
        for file in [] if process.updates_in_place else local_files(values):
            if file.exists() and not directory.is_relative_to(file):
                protection.cover_path(file)
        payload = Payload(machine, process, protection, directory / "log", Event())
        with nullcontext() if quiet else _echoing(payload.log):
            result = cwl.run(process, values, directory, payload.launch, arrivals)
        if payload.verdict or not result.succeeded:
            raise _failure(document, payload, result, quiet=quiet)
    present(result.outputs, moved=(arrivals, outdir.resolve()))
    return result.outputs


def _failure(document: str, payload: Payload, result: cwl.Result, *, quiet: bool) -> TsworkersError:
    if result.unsupported:
        return Unsupported(f"Cannot run {document}: {result.errors[0]}")
    said = tail(payload.log).decode(errors="replace").splitlines() if quiet else []
    # With no command to blame, cwltool's own words say it all.
    blame = [cause(payload, result)] if payload.verdict or payload.failed else []
    return ProcessFailed(
        "\n".join([*said, *result.errors, ": ".join([f"{document} failed", *blame])])
    )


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
