"""A storage element that is a directory on a local or shared disk."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tsworkers import walking
from tsworkers.checksums import Corrupt
from tsworkers.model.errors import BadRequest, Unavailable
from tsworkers.model.identity import file_key
from tsworkers.model.jobs import WORKGRAPHS_DIRECTORY
from tsworkers.model.limits import MIB
from tsworkers.storage.element import Element, Entry

MARK = ".tsworkers"


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Disk(Element):
    """A storage element on disk. Its root always holds MARK: an empty root means it is unmounted."""

    def __init__(self, name: str, root: Path, *, confined: bool = False) -> None:
        """If `confined`, no link may lead out of the root: a payload could have planted it."""
        super().__init__(name)
        self._confined = confined
        self._root = root

    def local_path(self, path: str) -> Path:
        return self._root / self._relative(path)

    def url(self, path: str) -> str:
        return self.local_path(path).as_uri()

    def check_reachable(self) -> None:
        with self._reporting():
            if (self._root / MARK).exists():
                return
            with os.scandir(self._root) as entries:
                if any(entries):
                    return
        raise Unavailable(
            f"Storage element '{self.name}' cannot be used: {self._root} is empty, as when a disk "
            f"is not mounted. Mount it, or if it is meant to be empty, make {self._root / MARK}/."
        )

    def mark(self) -> None:
        # On a disk that we may only read, its own files are the sign.
        with suppress(OSError):
            (self._root / MARK).mkdir()
        self.check_reachable()

    def stat(self, path: str) -> Entry | None:
        with self._reporting():
            entry = _entry(path, f"{self._root}/{self._relative(path)}")
        if entry is None:
            self.check_reachable()
        return entry

    def read(self, path: str) -> Iterator[bytes]:
        with self._reporting(), self.local_path(path).open("rb", buffering=0) as stream:
            # Of the open file, so that the link cannot be swapped after the check.
            self._inside(Path(f"/proc/self/fd/{stream.fileno()}"), path)
            while block := stream.read(MIB):
                yield block

    def glob(self, directory: str, pattern: str) -> list[Entry]:
        base, prefix = str(self.local_path(directory)), directory.rstrip("/")
        self.check_reachable()
        with self._listing():
            matches = set(walking.matches(base, pattern))
            if self._confined:
                matches = {match for match in matches if self._holds(Path(base, match))}
            return list(
                filter(None, (_entry(f"{prefix}/{m}", f"{base}/{m}") for m in sorted(matches)))
            )

    def tree(self, directory: str) -> list[Entry] | None:
        base, prefix = self.local_path(directory), directory.rstrip("/")
        with self._listing():
            if not base.is_dir():
                self.check_reachable()
                return None
            parts = (
                Entry(f"{prefix}/{name}", 0, 0, 0, link=link)
                if name.endswith("/")
                else _entry(f"{prefix}/{name}", f"{base}/{name}", link=link)
                for name, link in sorted(walking.everything(base))
            )
            return list(filter(None, parts))

    def write(self, path: str, blocks: Iterable[bytes], *, executable: bool = False) -> None:
        target = self._changeable(path)
        partial = _partial(target)
        with self._reporting():
            changed = self._make_directory(target.parent)
            try:
                partial.unlink(missing_ok=True)
                with partial.open("xb") as stream:
                    stream.writelines(blocks)
                sync(partial)
                partial.chmod(0o555 if executable else 0o444)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
            for directory in (target.parent, *changed):
                sync(directory)

    def put(self, source: Path, path: str, *, may_link: bool) -> str:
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
            return str(target.stat().st_mtime_ns)

    def make_folder(self, path: str) -> None:
        with self._reporting():
            for changed in self._make_directory(self._changeable(path)):
                sync(changed)

    def remove(self, path: str) -> None:
        self.check_reachable()
        with self._reporting():
            target = self._changeable(path)
            target.unlink(missing_ok=True)
            _partial(target).unlink(missing_ok=True)
            self._prune(target.parent)

    def remove_directory(self, path: str) -> None:
        self.check_reachable()
        with self._reporting(), suppress(FileNotFoundError):
            target = self._changeable(path)
            shutil.rmtree(target)
            self._prune(target.parent)

    def _changeable(self, path: str) -> Path:
        target = self.local_path(path)
        self._inside(target.parent, path)
        return target

    def _inside(self, file: Path, path: str) -> None:
        if self._confined and not self._holds(file):
            raise Corrupt(f"{path} is a link that leads out of storage element '{self.name}'")

    def _holds(self, file: Path) -> bool:
        return file.resolve().is_relative_to(self._root.resolve())

    def _prune(self, directory: Path) -> None:
        """Remove a workgraph's directories once they are empty."""
        workgraphs = self.local_path(WORKGRAPHS_DIRECTORY)
        with suppress(OSError):
            while workgraphs in directory.parents:
                directory.rmdir()
                directory = directory.parent

    def _make_directory(self, directory: Path) -> list[Path]:
        """Create a directory and its parents, and return the directories that gained an entry."""
        if directory == self._root:
            return []
        if directory.parent == self._root:
            self.check_reachable()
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
    def _listing(self) -> Iterator[None]:
        """Raise BadRequest for an unreadable folder or a broken link, which a retry would not fix."""
        with self._reporting():
            try:
                yield
            except PermissionError as error:
                raise BadRequest(
                    f"{error.filename} may not be read, so files could be missed. "
                    "Allow it, or leave that folder out."
                ) from None
            except walking.BrokenLink as error:
                raise BadRequest(
                    f"{error}, so files could be missed. Restore its target, or remove it."
                ) from None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"Storage element '{self.name}' cannot be used: {error}") from error


def _partial(target: Path) -> Path:
    """Return a file's temporary path. Every attempt uses the same one, so leftovers do not pile up."""
    return target.with_name(f".{file_key(target.name):x}.partial")


def _entry(path: str, file: str, *, link: bool = False) -> Entry | None:
    try:
        found = os.stat(file)  # noqa: PTH116  # thrice as fast as pathlib
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    executable = bool(found.st_mode & stat.S_IXUSR)
    return Entry(path, found.st_size, found.st_mtime_ns, found.st_ctime_ns, None, executable, link)
