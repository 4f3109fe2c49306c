"""Listing folders on a disk. Unlike `glob` and `os.walk`, these hide no error and follow no loop."""

import fnmatch
import heapq
import os
import re
from collections.abc import Iterator
from pathlib import Path

_WILDCARD = re.compile(r"[*?[]")


class BrokenLink(OSError):
    """A broken link, which could hide a file or a folder from the listing."""


def matches(base: str, pattern: str) -> Iterator[str]:
    """The paths that match, relative to `base`. As in a shell, a wildcard skips dot files.

    A folder that several routes reach is listed once, under the route with the fewest links.
    """
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if not parts:
        return
    if parts[-1] == "**":
        parts.append("*")
    # How many links lead to a folder, its path, and the part of the pattern to match in it.
    pending, seen = [(0, "", 0)], set[tuple[int, int, int]]()
    while pending:
        links, folder, at = heapq.heappop(pending)
        path, part = Path(base, folder), parts[at]
        if (identity := _identity(path)) is None or (*identity, at) in seen:
            continue
        seen.add((*identity, at))
        if at == len(parts) - 1:
            yield from (folder + name for name, _ in _matching(path, part))
            continue
        if part == "**":
            heapq.heappush(pending, (links, folder, at + 1))
        for name, link in _matching(path, part, folders=True):
            if not (link and _WILDCARD.search(part) and _leads_up(path / name)):
                heapq.heappush(pending, (links + link, f"{folder}{name}/", at + (part != "**")))


def everything(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, bool]]:
    """Each path under a folder, and whether it is a link. A folder's path ends in `/`."""
    above = (*above, folder.resolve())
    with os.scandir(folder) as entries:
        found = list(entries)
    for entry in found:
        link = entry.is_symlink()
        if not entry.is_dir():
            yield entry.name, link
        elif not (link and any(a.is_relative_to(Path(entry).resolve()) for a in above)):
            yield f"{entry.name}/", link
            for name, inner_link in everything(Path(entry), above):
                yield f"{entry.name}/{name}", inner_link


def _identity(folder: Path) -> tuple[int, int] | None:
    try:
        found = folder.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_dev, found.st_ino


def _matching(folder: Path, part: str, *, folders: bool = False) -> list[tuple[str, bool]]:
    """The names in a folder that match, each with whether it is a link."""
    if _WILDCARD.search(part):
        fits = re.compile(fnmatch.translate(part)).match
        try:
            with os.scandir(folder) as entries:
                found = [
                    (entry.name, entry.is_symlink())
                    for entry in entries
                    if (part[0] == "." or entry.name[0] != ".")
                    and fits(entry.name)
                    and (not folders or entry.is_symlink() or entry.is_dir())
                ]
        except (FileNotFoundError, NotADirectoryError):
            return []
    else:
        found = [(part, (folder / part).is_symlink())]
    for name, link in found:
        if link and _identity(folder / name) is None:
            raise BrokenLink(f"the link {folder / name} leads nowhere")
    return found


def _leads_up(link: Path) -> bool:
    return link.parent.resolve().is_relative_to(link.resolve())
