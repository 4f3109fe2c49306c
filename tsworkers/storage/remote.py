"""A storage element that is reached through fsspec, such as S3 or XRootD."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from tsworkers.model.errors import TsworkersError, Unavailable
from tsworkers.settings import StorageElement
from tsworkers.storage.element import BLOCK_BYTES, Element, Entry

# An upload to these is invisible until it is committed; elsewhere a rename publishes it.
_OBJECT_STORES = ("s3",)
_EXTRAS = {"s3": "s3", "root": "xrootd"}


class Remote(Element):
    def __init__(self, name: str, configured: StorageElement) -> None:
        super().__init__(name)
        self._url = configured.url.rstrip("/")
        self._scheme = self._url.partition(":")[0]
        self._options = configured.revealed_options()
        self._opened: tuple[int, Any, str] | None = None

    def url(self, path: str) -> str:
        return f"{self._url}/{self._relative(path)}"

    def check_reachable(self) -> None:
        with self._reporting():
            fs, root = self._connect()
            # A prefix in a bucket exists only while something is under it.
            fs.info(root.partition("/")[0] if self._scheme in _OBJECT_STORES else root)

    def stat(self, path: str) -> Entry | None:
        fs, full = self._locate(path)
        with self._reporting(), _unless_missing():
            info = fs.info(full)
            return _entry(path, info) if info["type"] == "file" else None
        self.check_reachable()
        return None

    def glob(self, directory: str, pattern: str) -> list[Entry]:
        from fsspec.utils import glob_translate  # noqa: PLC0415

        matches, prefix = re.compile(glob_translate(pattern)).match, directory.rstrip("/")
        found = self._list(directory, None if "**" in pattern else pattern.split("/"))
        return [
            _entry(f"{prefix}/{name}", found[name])
            for name in sorted(found)
            if not name.endswith("/") and matches(name)
        ]

    def tree(self, directory: str) -> list[Entry] | None:
        found, prefix = self._list(directory, None), directory.rstrip("/")
        return [
            Entry(f"{prefix}/{name}", 0, 0, 0)
            if name.endswith("/")
            else _entry(f"{prefix}/{name}", found[name])
            for name in sorted(found)
            if name != "/"
        ] or ([] if found else None)

    def _list(self, directory: str, levels: list[str] | None) -> dict[str, Any]:
        """What is under a folder, by relative name. `levels` has a pattern for each depth to read.

        fsspec's own `find` passes over each folder that it fails to list, except in one flat listing.
        """
        fs, base = self._locate(directory)
        self.check_reachable()
        found: dict[str, Any] = {}
        pending = [""]
        with self._reporting():
            if levels is None and self._scheme in _OBJECT_STORES:
                flat = fs.find(base, detail=True)
                return {name[len(base) + 1 :] or "/": flat[name] for name in flat if name != base}
            while pending:
                folder = pending.pop()
                full, depth = f"{base}/{folder}".rstrip("/"), folder.count("/")
                with _unless_missing():
                    for info in fs.ls(full, detail=True):
                        name = info["name"][len(full) + 1 :]
                        if not name and info["name"] == full and info["type"] == "directory":
                            # How XRootD's client answers when the server cannot open the folder.
                            raise OSError(f"the folder {full} cannot be listed")
                        if name and info["type"] == "file":
                            found[folder + name] = info
                        elif name and info["type"] == "directory" and _enters(levels, depth, name):
                            pending.append(f"{folder}{name}/")
                    found[folder or "/"] = None
        return found

    def read(self, path: str) -> Iterator[bytes]:
        fs, full = self._locate(path)
        with (
            self._reporting(),
            fs.open(full, "rb", block_size=BLOCK_BYTES, cache_type="none") as stream,
        ):
            while block := stream.read(BLOCK_BYTES):
                yield block

    def write(self, path: str, blocks: Iterable[bytes], *, executable: bool = False) -> None:
        fs, full = self._locate(path)
        self.check_reachable()
        store = self._upload if self._scheme in _OBJECT_STORES else self._write_and_rename
        with self._reporting():
            store(fs, full, blocks)

    def make_folder(self, path: str) -> None:
        fs, full = self._locate(path)
        if self._scheme not in _OBJECT_STORES:
            with self._reporting():
                fs.makedirs(full, exist_ok=True)

    def remove(self, path: str) -> None:
        fs, full = self._locate(path)
        if self.stat(path):
            with self._reporting(), _unless_missing():
                fs.rm_file(full)

    def remove_directory(self, path: str) -> None:
        for entry in self.tree(path) or ():
            if not entry.path.endswith("/"):
                self.remove(entry.path)

    @staticmethod
    def _upload(fs: Any, full: str, blocks: Iterable[bytes]) -> None:
        stream = fs.open(full, "wb", autocommit=False)
        try:
            for block in blocks:
                stream.write(block)
            stream.close()
            stream.commit()
        except BaseException:
            with suppress(Exception):
                stream.discard()
                stream.closed = True
            raise

    @staticmethod
    def _write_and_rename(fs: Any, full: str, blocks: Iterable[bytes]) -> None:
        partial = f"{full}.tsworkers-partial"
        fs.makedirs(full.rpartition("/")[0], exist_ok=True)
        try:
            with fs.open(partial, "wb") as stream:
                for block in blocks:
                    stream.write(block)
        except BaseException:
            with suppress(Exception):
                fs.rm_file(partial)
            raise
        fs.mv(partial, full)

    def _locate(self, path: str) -> tuple[Any, str]:
        relative = self._relative(path)
        with self._reporting():
            fs, root = self._connect()
        return fs, f"{root}/{relative}".rstrip("/")

    def _connect(self) -> tuple[Any, str]:
        # A connection does not survive a fork.
        if self._opened is None or self._opened[0] != os.getpid():
            from fsspec import url_to_fs  # noqa: PLC0415  # most installations have only disks

            try:
                fs, root = url_to_fs(
                    self._url, use_listings_cache=False, skip_instance_cache=True, **self._options
                )
            except ImportError:
                raise ImportError(
                    f"install tsworkers[{_EXTRAS.get(self._scheme, self._scheme)}]"
                ) from None
            self._opened = (os.getpid(), fs, root.rstrip("/"))
        return self._opened[1:]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except TsworkersError:
            raise
        except Exception as error:  # each protocol's library has its own
            said = f"{type(error).__name__}: {error}"
            for name, value in self._options.items():
                if isinstance(value, str) and value and name != "endpoint_url":
                    said = said.replace(value, "***")
            raise Unavailable(f"Storage element '{self.name}' cannot be used: {said}") from None


@contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # XRootD's client says so only in words.
        if not (isinstance(error, FileNotFoundError) or "no such file" in str(error).lower()):
            raise


def _enters(levels: list[str] | None, depth: int, name: str) -> bool:
    return levels is None or (depth < len(levels) - 1 and fnmatchcase(name, levels[depth]))


def _entry(path: str, info: dict[str, Any]) -> Entry:
    modified = info.get("LastModified", info.get("mtime", 0))
    seconds = modified.timestamp() if isinstance(modified, datetime) else modified
    nanoseconds = int(seconds * 1000) * 10**6
    return Entry(path, info["size"], nanoseconds, nanoseconds, info.get("ETag") or None)
