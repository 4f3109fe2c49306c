"""A storage element that is a directory on a local or shared disk."""

import glob
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tsworkers.model.errors import BadRequest, Unavailable


@dataclass(frozen=True, slots=True, order=True)
class Entry:
    path: str
    size: int
    modified_ns: int


def checksum(file: Path) -> str:
    with file.open("rb", buffering=0) as stream:
        return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Disk:
    """Paths start with `/` and are relative to the root, which is never created here.

    A missing root is how an unmounted disk looks, so it means "unreachable" and not "empty".
    """

    def __init__(self, name: str, root: Path) -> None:
        self.name = name
        self._root = root

    def local_path(self, path: str) -> Path:
        if ".." in path.split("/"):
            raise BadRequest(f"A path on storage element '{self.name}' may not hold '..': {path}")
        return self._root / path.lstrip("/")

    def url(self, path: str) -> str:
        return self.local_path(path).as_uri()

    def check_reachable(self) -> None:
        with self._reporting():
            self._root.stat()

    def size(self, path: str) -> int | None:
        """None if the element is there and the file is not."""
        with self._reporting(), suppress(FileNotFoundError, NotADirectoryError):
            return self.local_path(path).stat().st_size
        self.check_reachable()
        return None

    def checksum(self, path: str) -> str:
        with self._reporting():
            return checksum(self.local_path(path))

    def glob(self, directory: str, pattern: str) -> list[Entry]:
        """The files that match a pattern, which is relative to a directory, sorted by path."""
        base = str(self.local_path(directory))
        self.check_reachable()
        entries = []
        # Set-like: `**` can reach one file by two routes.
        for match in set(glob.iglob(pattern, root_dir=base, recursive=True)):  # noqa: PTH207
            with suppress(FileNotFoundError):
                found = os.stat(f"{base}/{match}")  # noqa: PTH116  # thrice as fast as pathlib
                if stat.S_ISREG(found.st_mode):
                    path = os.path.normpath(f"{directory.rstrip('/')}/{match}")
                    entries.append(Entry(path, found.st_size, found.st_mtime_ns))
        return sorted(entries, key=lambda entry: entry.path)

    def put(self, source: Path, path: str, *, may_link: bool) -> None:
        """Store a file, read-only, so that it survives a power cut once this returns."""
        target = self.local_path(path)
        with self._reporting():
            changed = self._make_directory(target.parent)
            target.unlink(missing_ok=True)
            if not (may_link and self._link(source, target)):
                shutil.copy(source, target)
            target.chmod(target.stat().st_mode & 0o111 | 0o444)
            for written in (target, target.parent, *changed):
                sync(written)

    def remove(self, path: str) -> None:
        self.check_reachable()
        with self._reporting():
            target = self.local_path(path)
            target.unlink(missing_ok=True)
            self._prune(target.parent)

    def remove_directory(self, path: str) -> None:
        self.check_reachable()
        with self._reporting(), suppress(FileNotFoundError):
            target = self.local_path(path)
            shutil.rmtree(target)
            self._prune(target.parent)

    def _prune(self, directory: Path) -> None:
        """Remove directories left empty, short of the top-level ones that workgraphs share."""
        with suppress(OSError):
            while len(directory.relative_to(self._root).parts) > 1:
                directory.rmdir()
                directory = directory.parent

    def _make_directory(self, directory: Path) -> list[Path]:
        """Returns the directories that gained an entry."""
        if directory == self._root:
            return []
        try:
            directory.mkdir()
        except FileExistsError:
            return []
        except FileNotFoundError:
            above = self._make_directory(directory.parent)
            directory.mkdir(exist_ok=True)
            return [directory.parent, *above]
        return [directory.parent]

    @staticmethod
    def _link(source: Path, target: Path) -> bool:
        try:
            target.hardlink_to(source)
        except OSError:
            return False
        return True

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"Storage element '{self.name}' cannot be used: {error}") from error
