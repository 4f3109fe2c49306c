"""A user's folder that we put files in. We replace only what we put there and nobody has changed."""

import fcntl
import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from tsworkers.checksums import Verified, blocks_of, checksum_of
from tsworkers.model.errors import BadRequest, Refused

# A line for each file that we put there. A later line about a name replaces the earlier.
JOURNAL = ".tsworkers-delivered"


class InTheWay(Refused):
    """The name is taken by a file that we did not write, or that has been changed since."""


class _Put(NamedTuple):
    size: int
    modified_ns: int
    checksum: str | None


class Outdir:
    def __init__(self, root: Path, journal: TextIO) -> None:
        self.root = root
        self._journal = journal
        self._put: dict[str, _Put] = {}
        # The files that this command has set aside, by their folder and checksum.
        self._aside: dict[tuple[str, str | None], list[Path]] = defaultdict(list)
        journal.seek(0)
        for line in journal:
            # A kill can leave half a line.
            with suppress(ValueError, TypeError):
                name, *put = json.loads(line)
                self._put[name] = _Put(*put)

    def holds(self, name: str, size: int, checksum: str | None) -> bool:
        """Whether these very bytes are there already."""
        path = self._path(name)
        if not (checksum and path.is_file() and path.stat().st_size == size):
            return False
        if self._put.get(name) != _Put(size, path.stat().st_mtime_ns, checksum):
            if _checksum(path) != checksum:
                return False
            self._note(name, path, checksum)
        return True

    def write(
        self, name: str, blocks: Iterable[bytes], checksum: str | None, *, executable: bool
    ) -> None:
        """Write a file atomically. A name that ends in `/` makes an empty folder."""
        if name.endswith("/"):
            self.make_folder(name)
            return
        partial = self.root / ".tsworkers-partial"
        try:
            found = write_checked(partial, blocks, checksum, executable=executable)
            if not self.holds(name, partial.stat().st_size, found):
                self.require_free(name)
                self._move_in(partial, name, found)
        finally:
            partial.unlink(missing_ok=True)

    def require_free(self, name: str) -> None:
        if os.path.lexists(self._path(name)) and not self._ours(name):
            raise InTheWay(f"{self._path(name)} is your own, or you have changed it")

    def make_folder(self, name: str) -> None:
        try:
            self._path(name).mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise InTheWay(f"{self._path(name)} is needed as a folder") from None

    def set_aside(self, folder: str, label: str) -> Path | None:
        """Move our files out of a folder, into a new one beside it. The user's own stay."""
        names = [name for name in self._put if name.startswith(f"{folder}/") and self._ours(name)]
        if not names:
            return None
        aside = Path(tempfile.mkdtemp(prefix=f"{folder}.{label}.", dir=self.root))
        for name in names:
            os.renames(self._path(name), moved := aside / name.removeprefix(f"{folder}/"))
            self._aside[folder, self._put[name].checksum].append(moved)
        return aside

    def bring_back(self, folder: str, name: str, checksum: str | None) -> bool:
        """Instead of copying, move a file with these bytes that was set aside from this folder."""
        same = self._aside[folder, checksum]
        if not (checksum and same) or os.path.lexists(self._path(name)):
            return False
        source = same.pop()
        with suppress(InTheWay):
            self._move_in(source, name, checksum)
            with suppress(OSError):
                os.removedirs(source.parent)
            return True
        return False

    def take_all(self, arrivals: Path) -> None:
        """Move everything in a subfolder up into this folder, or nothing if any of it cannot be moved."""
        names = list(_leaves(arrivals))
        for name in names:
            self._require_room(name, arrivals / name)
        for name in names:
            if name.endswith("/"):
                self.make_folder(name)
            elif not os.path.lexists(self._path(name)) or self._ours(name):
                self._move_in(arrivals / name, name, None)

    def _require_room(self, name: str, arrival: Path) -> None:
        path = self._path(name)
        for folder in (path, *path.parents) if name.endswith("/") else path.parents:
            if os.path.lexists(folder) and not folder.is_dir():
                raise InTheWay(f"{folder} is your own file")
        both = path.is_file() and arrival.is_file()
        if not (name.endswith("/") or (both and _checksum(path) == _checksum(arrival))):
            self.require_free(name)

    def _ours(self, name: str) -> bool:
        path, put = self._path(name), self._put.get(name)
        if put is None or not os.path.lexists(path) or path.lstat().st_size != put.size:
            return False
        return path.lstat().st_mtime_ns == put.modified_ns or (
            path.is_file() and _checksum(path) == put.checksum
        )

    def _move_in(self, source: Path, name: str, checksum: str | None) -> None:
        self.make_folder(name.rpartition("/")[0])
        # First, so that a kill cannot leave a file of ours that is taken for the user's.
        self._note(name, source, checksum)
        source.replace(self._path(name))

    def _note(self, name: str, file: Path, checksum: str | None) -> None:
        found = file.lstat()
        self._put[name] = _Put(found.st_size, found.st_mtime_ns, checksum)
        print("\n" + json.dumps([name, *self._put[name]]), end="", file=self._journal, flush=True)

    def _path(self, name: str) -> Path:
        if name.startswith("/") or ".." in name.split("/"):
            raise Refused(f"The server named a file outside the folder: {name}")
        return self.root / name


@contextmanager
def opened(root: Path) -> Iterator[Outdir]:
    """Open and lock a folder, so that two commands that deliver into it take turns."""
    root.mkdir(parents=True, exist_ok=True)
    with (root / JOURNAL).open("a+") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        yield Outdir(root, journal)


@contextmanager
def receiving(root: Path) -> Iterator[Path]:
    """Yields a new folder for a process's outputs, which afterwards move into `root`."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        arrivals = Path(tempfile.mkdtemp(prefix="tsworkers-outputs-", dir=root)).resolve()
    except OSError as error:
        raise BadRequest(f"Cannot write to {root}: {error.strerror}. Change --outdir.") from None
    try:
        yield arrivals
        if any(arrivals.iterdir()):
            with opened(root) as outdir:
                outdir.take_all(arrivals)
    except InTheWay as error:
        raise Refused(f"{error}, so it was not replaced. The outputs are in {arrivals}.") from None
    except BaseException:
        shutil.rmtree(arrivals, ignore_errors=True)
        raise
    shutil.rmtree(arrivals)


def write_checked(
    file: Path, blocks: Iterable[bytes], checksum: str | None, *, executable: bool
) -> str:
    """Write a file, verify any checksum given, and return the checksum of what was written."""
    file.unlink(missing_ok=True)
    file.touch(0o777 if executable else 0o666)
    verified = Verified(blocks, checksum=checksum)
    with file.open("wb") as stream:
        stream.writelines(verified)
    return verified.checksum


def _checksum(file: Path) -> str:
    return checksum_of(blocks_of(file))


def _leaves(folder: Path) -> Iterator[str]:
    """Yield the files, links and empty folders under a folder."""
    for path in folder.iterdir():
        if path.is_symlink() or not path.is_dir():
            yield path.name
        else:
            yield from [f"{path.name}/{name}" for name in _leaves(path)] or [f"{path.name}/"]
