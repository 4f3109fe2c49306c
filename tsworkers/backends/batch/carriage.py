"""For nodes with no shared disk: the files that a scheduler carries to a job, and back."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from tsworkers.job.shipment import Manifest, Shipment
from tsworkers.model.jobs import Ending, Job, Outcome, Replicas
from tsworkers.model.values import objects_in
from tsworkers.storage import Storage

INCOMPLETE = Outcome(ending=Ending.LOST, reason="its files did not all come back from the node")


def files_of(job: Job) -> Iterator[Replicas]:
    """Where each file or directory that a job reads is to be found."""
    yield from (input_.replicas for input_ in chain(job.inputs, *job.partners.values()))
    for value in objects_in(job.constants):
        if value.get("class") in ("File", "Directory", "URL"):
            yield value.get("replicas", [])


class Sender:
    """Links what a job reads into one tree, so that no file's name reaches a submit file."""

    def __init__(self, storage: Storage, manifest: Manifest) -> None:
        self._storage = storage
        self._carried = manifest.carried
        self._secondary = any(b"secondaryFiles" in file for file in manifest.process.files.values())

    def lay_out(self, job: Job, shipment: Shipment) -> None:
        shipment.inbound.mkdir()
        for replicas in files_of(job):
            for name, path in replicas:
                if name in self._carried and self._link(name, path, shipment.inbound / name):
                    break

    def _link(self, name: str, path: str, root: Path) -> bool:
        element = self._storage[name]
        original = element.local_path(path)
        if original is None or not original.exists():
            element.check_reachable()
            return False
        beside = (root / path.lstrip("/")).parent
        for member in self._family(original):
            # HTCondor follows a link to a file, but not one to a directory.
            for source in (member, *member.rglob("*")):
                target = beside / source.relative_to(original.parent)
                if source.is_dir():
                    target.mkdir(parents=True, exist_ok=True)
                elif source.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with suppress(FileExistsError):
                        target.symlink_to(source)
        return True

    def _family(self, original: Path) -> set[Path]:
        """Secondary files lie beside their primary, and replace or add to its extension."""
        if not self._secondary:
            return {original}
        stem = original.name.partition(".")[0] or original.name
        return {original, *original.parent.glob(f"{glob.escape(stem)}.*")}


def receive(storage: Storage, shipment: Shipment, outcome: Outcome) -> Outcome:
    """Store the files that an outcome lists, if they were carried. Safe to repeat."""
    job = Job.model_validate_json(shipment.job.read_bytes())
    if job.storage not in shipment.manifest().carried:
        return outcome
    sizes = {f.path: f.size for output in outcome.outputs for f in (output, *output.secondary)}
    arrived = {
        str(file.relative_to(shipment.outbound)): file
        for file in shipment.outbound.rglob("*")
        if file.is_file() and not file.is_symlink()
    }
    if any(p not in arrived or arrived[p].stat().st_size != size for p, size in sizes.items()):
        return INCOMPLETE
    kept = [path for path in outcome.kept if path in arrived]
    for path in (*sizes, *kept):
        storage[job.storage].put(arrived[path], f"{job.directory}/{path}", may_link=True)
    return outcome.model_copy(update={"kept": kept})
