"""The `htcondor` backend: a cluster for each submission, through HTCondor's Python bindings."""

import importlib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tsworkers.backends.batch.backend import BatchBackend
from tsworkers.backends.batch.scheduler import Place, Rejected, Sighting, State, TooMany
from tsworkers.db.session import Session
from tsworkers.job.batch_files import MANIFEST, SCRIPT, BatchFiles
from tsworkers.model.entities import Transformation
from tsworkers.model.errors import Unavailable
from tsworkers.model.hints import Requirements
from tsworkers.ports import Waker
from tsworkers.settings import Settings

# Values of JobStatus.
IDLE, COMPLETED, HELD = 1, 4, 5
# Values of HoldReasonCode, and the subcode that tells disk from memory.
BY_REQUEST, OUT_OF_RESOURCES, OUT_OF_DISK = 1, 34, 104
OUT_OF_TIME = (46, 47)
# The wrapper should be first to enforce a time limit, since it brings the log back.
MARGIN_SECONDS = 60

_ATTRIBUTES = [
    *("TsworkersTag", "ClusterId", "ProcId", "JobStatus", "NumJobStarts"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "MemoryProvisioned"),
]
_NO_OUTCOME = (
    "it ended on its node with no outcome. See its log, and check htcondor.setup and "
    "htcondor.python"
)
# The submit language expands macros even within quotes, so a name is checked instead.
_ACCOUNT = re.compile(r"[\w.-]+", re.ASCII)
# The bindings give only the schedd's number for each of its MAX_JOBS_* limits.
_TOO_MANY = re.compile(r"MAX_JOBS_|Schedd says -[234]\b|create new cluster", re.IGNORECASE)
# The schedd's own answer, such as to a job that breaks one of the site's submit requirements.
_REJECTED = re.compile(r"Unable to commit transaction, SCHEDD:\d+:(.*)")


def htcondor(
    db: Session, _: Waker, transformation: Transformation, settings: Settings
) -> BatchBackend:
    return BatchBackend(db, transformation.id, settings, settings.htcondor, HTCondor(settings))


class HTCondor:
    name = "HTCondor"
    # HTCondor holds a job that lacks a promised output, and the hold would hide the real cause.
    prologue = 'position=$1\nmkdir -p "$position.out"\n: >"$position.outcome"\nexec 2>&1'

    def __init__(self, settings: Settings) -> None:
        self._commands = {name.lower(): value for name, value in settings.htcondor.commands.items()}
        self.mounted: Collection[str] | None = settings.htcondor.mounted

    def submit(self, tag: str, directory: Path, count: int, requirements: Requirements) -> None:
        if requirements.account and not _ACCOUNT.fullmatch(requirements.account):
            raise Rejected("an account may hold only letters, digits, '_', '.' and '-'")
        if re.search(r"[$\n]", str(directory)):
            raise Unavailable("HTCondor cannot use a path with '$' in it. Change htcondor.spool.")
        files, seconds = BatchFiles(Path(), "$(ProcId)"), requirements.time_limit_seconds
        commands = {
            "executable": directory / SCRIPT,
            "arguments": files.position,
            "initialdir": directory,
            "output": files.log,
            "should_transfer_files": "YES",
            "when_to_transfer_output": "ON_EXIT",
            "transfer_input_files": f"{MANIFEST}, {files.job}, {files.inbound}",
            "transfer_output_files": f"{files.outcome}, {files.outbound}",
            "on_exit_hold": "ExitBySignal || ExitCode != 0",
            "on_exit_hold_reason": f'"{_NO_OUTCOME}"',
            # A retry is a new parcel with a new token, so that no two runs share a directory.
            "requirements": f"NumJobStarts == 0 && ({self._commands.get('requirements', True)})",
            "request_cpus": requirements.cores,
            "request_memory": requirements.memory_mb,
            # In KiB. The files that HTCondor carries count against it too.
            "request_disk": requirements.disk_mb
            and f"(TransferInputSizeMB + {requirements.disk_mb}) * 1024",
            "request_gpus": requirements.gpus,
            "allowed_execute_duration": seconds and seconds + MARGIN_SECONDS,
            "priority": requirements.priority,
            "accounting_group": requirements.account,
            "batch_name": tag,
            "MY.TsworkersTag": f'"{tag}"',
        }
        ours = {name: str(value) for name, value in commands.items() if value is not None}
        try:
            with _schedd() as (bindings, schedd):
                schedd.submit(bindings.Submit(self._commands | ours), count=count)
        except Unavailable as error:
            said = " ".join(str(error.__cause__).split())
            if _TOO_MANY.search(said):
                raise TooMany(said) from None
            if refusal := _REJECTED.search(said):
                raise Rejected(refusal[1]) from None
            raise

    def listing(self, tags: Collection[str]) -> dict[Place, Sighting]:
        ours = f'stringListMember(TsworkersTag, "{",".join(tags)}") && JobStatus != {COMPLETED}'
        with _schedd() as (_, schedd):
            ads = schedd.query(ours, _ATTRIBUTES)
        return {(ad["TsworkersTag"], ad["ProcId"]): sighting(ad) for ad in ads}

    def remove(self, ids: Collection[str]) -> None:
        with _schedd() as (bindings, schedd):
            schedd.act(bindings.JobAction.Remove, list(ids))


def sighting(ad: Mapping[str, Any]) -> Sighting:
    id_ = f"{ad['ClusterId']}.{ad['ProcId']}"
    if ad["JobStatus"] == IDLE and ad.get("NumJobStarts"):
        return Sighting(id_, State.DOOMED, "HTCondor evicted it")
    if ad["JobStatus"] != HELD:
        return Sighting(id_)
    code, said = ad.get("HoldReasonCode"), str(ad.get("HoldReason") or "no reason was given")
    reason = said if said == _NO_OUTCOME else f"HTCondor held it: {said}"
    if code == BY_REQUEST:
        return Sighting(id_, State.HELD, reason)
    if code in OUT_OF_TIME:
        return Sighting(id_, State.DOOMED, "HTCondor stopped it at its time limit", "time")
    # A site's own policy has no code for memory, only words.
    if ad.get("HoldReasonSubCode") != OUT_OF_DISK and (
        code == OUT_OF_RESOURCES or "memory" in said.lower()
    ):
        given = ad.get("MemoryProvisioned")
        return Sighting(id_, State.DOOMED, reason, "memory", given if type(given) is int else None)
    return Sighting(id_, State.DOOMED, reason)


@contextmanager
def _schedd() -> Iterator[tuple[Any, Any]]:
    """Yield the bindings, and the schedd that HTCondor's own configuration names."""
    try:
        bindings = importlib.import_module("htcondor2")
    except ImportError:
        raise Unavailable(
            "The htcondor backend needs HTCondor's bindings. Install tsworkers with its "
            "`htcondor` extra."
        ) from None
    try:
        yield bindings, bindings.Schedd()
    except (bindings.HTCondorException, OSError, RuntimeError) as error:
        raise Unavailable(f"HTCondor cannot be used: {error}") from error
