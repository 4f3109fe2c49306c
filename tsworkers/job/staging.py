"""Putting a stored file where a payload can read it, and cannot harm it."""

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tsworkers.checksums import Corrupt, Verified
from tsworkers.job.checks import Checks, Key
from tsworkers.job.protection import Protection
from tsworkers.storage.versions import Changed, Found

# Longer than any job, which goes on reading a constant after it was staged.
KEEP_UNUSED_SECONDS = 30 * 24 * 3600


@dataclass
class Stager:
    checks: Checks
    protection: Protection
    # Whether the payload will be kept from writing to what `protection` covers.
    confined: bool
    directory: Path
    # Where a worker keeps the constants that it has fetched, for its later jobs.
    cache: Path | None

    def __post_init__(self) -> None:
        # What the payload reads where it lies, and so must be checked again afterwards.
        self.in_place: set[Key] = set()
        # The folders in which secondary files are looked for: whose they are, and if a constant's.
        self._families: dict[Path, tuple[str, bool]] = {}

    def url(self, lfn: str, *, constant: bool) -> str:
        found = self._use_in_place((lfn, ""), constant=constant)
        return found.element.url(found.location.path)

    def stage(self, lfn: str, *, constant: bool, with_secondary: bool = False) -> Path:
        """A File or a Directory. A constant that has to be fetched is fetched once for the node."""
        staged = self._stage((lfn, ""), constant=constant)
        if not with_secondary:
            return staged
        family = Path(tempfile.mkdtemp(dir=self.directory))
        self._families[family] = lfn, constant
        (family / staged.name).symlink_to(staged)
        return family / staged.name

    def look_for(self, path: Path) -> None:
        """If this is where a secondary file would be, stage it there."""
        family = next((folder for folder in path.parents if folder in self._families), None)
        if family is None or path.exists():
            return
        (lfn, constant), name = self._families[family], str(path.relative_to(family))
        if self.checks.has_secondary(lfn, name):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(self._stage((lfn, name), constant=constant))

    def _stage(self, key: Key, *, constant: bool) -> Path:
        while True:
            found = self.checks[key]
            local = found.element.local_path(found.location.path)
            if local and (self.confined or _beyond_reach(local, found)):
                self._use_in_place(key, constant=constant)
                return local
            try:
                return (
                    self._cached(found, self.cache)
                    if constant and self.cache
                    else self._copy(found)
                )
            except (Corrupt, Changed):
                self.checks.try_another(key)

    def _use_in_place(self, key: Key, *, constant: bool) -> Found:
        found = self.checks[key]
        self.in_place.add(key)
        # A constant often lies beside the document, among files that are no concern of ours.
        self.protection.cover(found.element, found.entry, with_folder=not constant)
        return found

    def _copy(self, found: Found) -> Path:
        """Into a folder of its own."""
        element, entry, version = found.element, found.entry, found.version
        copy = Path(tempfile.mkdtemp(dir=self.directory), PurePosixPath(entry.path).name)
        for part in (entry, *entry.parts):
            target = copy / part.path.removeprefix(entry.path)
            if part.path.endswith("/"):
                target.mkdir(parents=True, exist_ok=True)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            checksum = version.checksum if part is entry else None
            with target.open("wb") as stream:
                stream.writelines(Verified(element.read(part.path), part.size, checksum))
            # Remote storage keeps no modes, so a file that is not known to be data may be a program.
            local = element.local_path(part.path)
            executable = part.executable if local else version.executable is not False
            target.chmod(0o555 if executable else 0o444)
        found.check_again()
        return copy

    def _cached(self, found: Found, cache: Path) -> Path:
        identity = repr([found.element.url(found.entry.path), found.entry])
        folder = cache / hashlib.sha256(identity.encode(errors="replace")).hexdigest()
        if not folder.exists():
            copy = self._copy(found)
            cache.mkdir(parents=True, exist_ok=True)
            _forget_unused(cache)
            with suppress(OSError):  # another slot was quicker
                copy.parent.rename(folder)
        # Marks it as in use, for `_forget_unused`.
        os.utime(folder)
        if self.confined:
            self.protection.cover_path(folder)
        else:
            private = Path(tempfile.mkdtemp(dir=self.directory))
            folder = shutil.copytree(folder, private, dirs_exist_ok=True)
        return folder / PurePosixPath(found.entry.path).name


def _forget_unused(cache: Path) -> None:
    for entry in cache.iterdir():
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > KEEP_UNUSED_SECONDS:
                # Renamed first, so that no slot finds half of it.
                shutil.rmtree(entry.rename(entry.with_suffix(".old")))


def _beyond_reach(local: Path, found: Found) -> bool:
    """Whether this user could neither change it, nor replace it, nor give itself the right to."""
    parts = (local / part.path.removeprefix(found.entry.path) for part in found.entry.parts)
    return all(
        os.statvfs(path).f_flag & os.ST_RDONLY
        or not (os.access(path, os.W_OK) or path.stat().st_uid == os.getuid())
        for path in (local, local.parent, local.resolve().parent, *parts)
    )
