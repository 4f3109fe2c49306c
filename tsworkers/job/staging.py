"""Putting a stored file where a payload can read it, and cannot harm it."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from tsworkers.job.errors import JobFailed
from tsworkers.job.read_only import read_only
from tsworkers.model.errors import Unavailable
from tsworkers.model.jobs import Replicas
from tsworkers.storage import Storage
from tsworkers.storage.element import Corrupt, Element, Verified

# Longer than any job, which goes on reading a constant after it was staged.
KEEP_UNUSED_SECONDS = 30 * 24 * 3600


class Stager:
    def __init__(self, storage: Storage, directory: Path, cache: Path) -> None:
        self._storage = storage
        self._directory = directory
        self._cache = cache

    def url(self, replicas: Replicas, name: str) -> str:
        element, path = self._usable(replicas, name)[0]
        return element.url(path)

    def file(
        self,
        replicas: Replicas,
        name: str,
        *,
        checksum: str | None = None,
        beside: Sequence[str] = (),
        constant: bool = False,
    ) -> Path:
        """`beside` are the patterns of secondary files. A constant is fetched once for the node."""
        for element, path in self._usable(replicas, name):
            if (local := element.local_path(path)) and (safe := _shielded(local)):
                return safe
            primary = PurePosixPath(path).name
            wanted = {n: _sibling(path, n) for n in (_apply(p, primary) for p in beside)}
            family = {primary: path} | {n: at for n, at in wanted.items() if element.stat(at)}
            with suppress(Corrupt):
                return self._fetch(element, family, checksum, constant) / primary
        raise JobFailed("an input file does not match its checksum", name)

    def folder(self, replicas: Replicas) -> Path:
        element, path = self._storage[replicas[0][0]], replicas[0][1].rstrip("/")
        if (local := element.local_path(path)) and (safe := read_only(local)):
            return safe
        name = PurePosixPath(path).name
        files = {
            f"{name}{entry.path[len(path) :]}": entry.path for entry in element.glob(path, "**")
        }
        return self._fetch(element, files, None, constant=True) / name

    def _usable(self, replicas: Replicas, name: str) -> list[tuple[Element, str]]:
        """Those on a mounted disk first. An outage is waited out only if there is no other."""
        usable, outage = [], None
        for storage, path in replicas:
            try:
                if storage in self._storage and self._storage[storage].stat(path):
                    usable.append((self._storage[storage], path))
            except Unavailable as error:
                outage = error
        if not usable:
            where = "is missing from its storage" if replicas else "has no replica in the catalogue"
            raise outage or JobFailed(f"an input file {where}", name)
        return sorted(usable, key=lambda pair: pair[0].local_path(pair[1]) is None)

    def _fetch(
        self, element: Element, files: dict[str, str], checksum: str | None, constant: bool
    ) -> Path:
        """Download into a folder of their own. The checksum is the first file's."""
        version = repr([element.name, *map(element.stat, files.values())]) if constant else ""
        cached = self._cache / hashlib.sha256(version.encode()).hexdigest()
        if not (constant and cached.exists()):
            folder = Path(tempfile.mkdtemp(dir=self._directory))
            for position, (name, path) in enumerate(files.items()):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as stream:
                    stream.writelines(
                        Verified(element.read(path), checksum=None if position else checksum)
                    )
                (folder / name).chmod(0o555)
            if not constant:
                return folder
            self._cache.mkdir(parents=True, exist_ok=True)
            _forget_unused(self._cache)
            with suppress(OSError):  # another slot was quicker
                folder.rename(cached)
        # Marks it as in use, for `_forget_unused`.
        os.utime(cached)
        if safe := read_only(cached):
            return safe
        if not any(os.access(cached / name, os.W_OK) for name in files):
            return cached
        private = Path(tempfile.mkdtemp(dir=self._directory))
        return shutil.copytree(cached, private, dirs_exist_ok=True)


def _forget_unused(cache: Path) -> None:
    for entry in cache.iterdir():
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > KEEP_UNUSED_SECONDS:
                # Renamed first, so that no slot finds half of it.
                shutil.rmtree(entry.rename(entry.with_suffix(".old")))


def _shielded(original: Path) -> Path | None:
    """A path to it that cannot be written through. With none, it has to be copied."""
    # cwltool looks for secondary files beside the primary, so a link keeps its own folder.
    folder = read_only(original.parent)
    if folder and not original.is_symlink():
        return folder / original.name
    return None if os.access(original, os.W_OK) else original


def _sibling(path: str, name: str) -> str:
    return f"{path.rpartition('/')[0]}/{name}"


def _apply(pattern: str, name: str) -> str:
    """CWL's rule: each leading caret takes off one extension."""
    suffix = pattern.lstrip("^")
    return name.rsplit(".", len(pattern) - len(suffix))[0] + suffix
