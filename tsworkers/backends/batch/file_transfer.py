"""For nodes with no shared disk: the files that a scheduler transfers to a job, and back."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tsworkers import walking
from tsworkers.job.batch_files import BatchFiles, Manifest
from tsworkers.job.checks import Checks, FilesChanged
from tsworkers.model.errors import BadRequest
from tsworkers.model.jobs import Ending, Job, Outcome
from tsworkers.model.versions import Version
from tsworkers.storage import Storage, versions

INCOMPLETE = Outcome(ending=Ending.LOST, reason="its files did not all come back from the node")


def files_of(job: Job) -> Iterator[Version]:
    for version in job.files.values():
        yield from (version, *version.secondary.values())


class Sender:
    """Links what a job reads into one tree, so that no file's name reaches a submit file."""

    def __init__(self, storage: Storage, manifest: Manifest) -> None:
        self._storage = storage
        self._carried = manifest.carried
        self._secondary = any(b"secondaryFiles" in file for file in manifest.process.files.values())

    def lay_out(self, job: Job, batch_files: BatchFiles) -> None:
        """Link a job's files into its tree. A file that has changed is left out, so its job fails."""
        batch_files.inbound.mkdir()
        for version in files_of(job):
            if any(replica.storage in self._carried for replica in version.replicas):
                with suppress(versions.Changed, BadRequest):
                    self._link(versions.find(self._storage, version, job.staged_on), batch_files)

    def _link(self, found: versions.Found, batch_files: BatchFiles) -> None:
        name, path = found.location[:2]
        if name not in self._carried or not (original := found.element.local_path(path)):
            return
        beside = (batch_files.inbound / name / path.strip("/")).parent
        for part in self._family(original):
            # HTCondor follows a link to a file, but not one to a directory.
            inside = [name for name, _ in walking.everything(part)] if part.is_dir() else []
            for source in (part, *(part / name for name in inside)):
                target = beside / source.relative_to(original.parent)
                if source.is_dir():
                    target.mkdir(parents=True, exist_ok=True)
                elif source.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with suppress(FileExistsError):
                        target.symlink_to(source)

    def _family(self, original: Path) -> set[Path]:
        """Return a file's path, and those of its possible secondary files.

        A secondary file that an expression names is assumed to share its primary's stem.
        """
        if not self._secondary:
            return {original}
        stem = original.name.partition(".")[0] or original.name
        return {original, *original.parent.glob(f"{glob.escape(stem)}.*")}


def receive(storage: Storage, batch_files: BatchFiles, outcome: Outcome) -> Outcome:
    """Check the files that were sent to the node, and store those sent back. Safe to repeat."""
    job, carried = (
        Job.model_validate_json(batch_files.job.read_bytes()),
        batch_files.manifest().carried,
    )
    outcome = outcome.model_copy(deep=True)
    _check_originals(storage, job, batch_files, outcome)
    if job.storage not in carried:
        return outcome
    stored = {f.path: f for output in outcome.outputs for f in (output, *output.secondary)}
    stored |= {file.path: file for file in outcome.kept_outputs}
    arrived = {
        str(file.relative_to(batch_files.outbound)): file
        for file in batch_files.outbound.rglob("*")
        if file.is_file() and not file.is_symlink()
    }
    if any(p not in arrived or arrived[p].stat().st_size != f.size for p, f in stored.items()):
        return INCOMPLETE
    outcome.kept = [path for path in outcome.kept if path in arrived or path.endswith("/")]
    for path in arrived.keys() & {*stored, *outcome.kept}:
        stamp = storage[job.storage].put(arrived[path], f"{job.directory}/{path}", may_link=True)
        if path in stored:
            stored[path].stamp = stamp
    return outcome


def _check_originals(storage: Storage, job: Job, batch_files: BatchFiles, outcome: Outcome) -> None:
    """Check the originals of the files sent to the node, replacing its report on the copies."""

    def as_sent(version: Version) -> Version:
        secondary = {name: as_sent(part) for name, part in version.secondary.items()}
        replicas = batch_files.sent(version) or version.replicas
        return version.model_copy(update={"replicas": replicas, "secondary": secondary})

    files = {
        lfn: as_sent(version)
        for lfn, version in job.files.items()
        if lfn in outcome.changed
        or any(map(batch_files.sent, (version, *version.secondary.values())))
    }
    names = {part.lfn for v in files.values() for part in (v, *v.secondary.values())}
    outcome.restamps = [restamp for restamp in outcome.restamps if restamp.lfn not in names]
    outcome.secondary = {lfn: new for lfn, new in outcome.secondary.items() if lfn not in files}
    checks = Checks(storage, files)
    try:
        checks.before()
    except FilesChanged as error:
        if outcome.ending is not Ending.CANCELLED:
            error.blame(outcome)
    except BadRequest as error:
        outcome.fail(str(error))
    else:
        checks.report(outcome)
