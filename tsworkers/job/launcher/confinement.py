"""Keeping a payload from writing to its inputs by any path, even as root.

Each way restricts the calling thread, and so whatever that thread then starts.
"""

import ctypes
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

# Given the paths that must not be written to, and those that must stay writable.
Confine = Callable[[Sequence[str], Sequence[str]], None]

_libc = ctypes.CDLL(None, use_errno=True)

# From the kernel's headers. These system calls have the same numbers on every architecture.
_MOUNT_SETATTR, _LANDLOCK_CREATE, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT = 442, 444, 445, 446
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x80000
_AT_FDCWD, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = -100, 0x8000, 1
_PR_SET_NO_NEW_PRIVS = 38
_RULE_PATH_BENEATH, _ASK_VERSION = 1, 1
# Landlock's rights to write and to truncate a file; then to remove, make and move each kind.
_CHANGE_FILE = 1 << 1 | 1 << 14
_CHANGE_FOLDER = _CHANGE_FILE | sum(1 << bit for bit in range(4, 14))
# The first version that covers truncation, in Linux 6.2.
_LANDLOCK_VERSION = 3


def best() -> Confine | None:
    """What this system allows. Call it before any thread starts: it may enter a user namespace."""
    if _works(_try_mounts):
        return by_mounts
    # Root would lose its rights over other users' files in one.
    if os.getuid() and _works(_enter_user_namespace, _try_mounts):
        _enter_user_namespace()
        return by_mounts
    if _libc.syscall(_LANDLOCK_CREATE, None, ctypes.c_size_t(0), _ASK_VERSION) >= _LANDLOCK_VERSION:
        return _by_landlock
    return None


def by_mounts(read_only: Sequence[str], _writable: Sequence[str]) -> None:
    """Everything else stays writable."""
    _checked(_libc.unshare(_CLONE_NEWNS))
    _checked(_libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None))
    attributes = struct.pack("QQQQ", _MOUNT_ATTR_RDONLY, 0, 0, 0)
    size = ctypes.c_size_t(len(attributes))
    for path in map(os.fsencode, read_only):
        _checked(_libc.mount(path, path, None, ctypes.c_ulong(_MS_BIND | _MS_REC), None))
        _checked(_libc.syscall(_MOUNT_SETATTR, _AT_FDCWD, path, _AT_RECURSIVE, attributes, size))


def _by_landlock(read_only: Sequence[str], writable: Sequence[str]) -> None:
    """Landlock can only list what is allowed, so nothing else stays writable."""
    handled = struct.pack("Q", _CHANGE_FOLDER)
    rules = _checked(_libc.syscall(_LANDLOCK_CREATE, handled, ctypes.c_size_t(len(handled)), 0))
    try:
        for path in _around(list(map(Path, read_only)), list(map(Path, writable))):
            _allow(rules, path)
        _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        _checked(_libc.syscall(_LANDLOCK_RESTRICT, rules, 0))
    finally:
        os.close(rules)


def _around(read_only: list[Path], folders: list[Path]) -> Iterator[Path]:
    """A right covers all below it, so a folder that holds an input gives way to its other entries."""
    for folder in folders:
        if not (inside := [path for path in read_only if path.is_relative_to(folder)]):
            yield folder
        elif folder not in inside and os.access(folder, os.R_OK):
            yield from _around(inside, list(folder.iterdir()))


def _allow(rules: int, path: Path) -> None:
    try:
        handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    rights = _CHANGE_FOLDER if os.path.isdir(handle) else _CHANGE_FILE  # noqa: PTH112
    # If it fails, as for a pipe, that path merely stays closed.
    _libc.syscall(
        _LANDLOCK_ADD_RULE, rules, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, handle), 0
    )
    os.close(handle)


def _try_mounts() -> None:
    by_mounts([str(Path(__file__).parent)], [])


def _enter_user_namespace() -> None:
    """As the same user and group, but with the right to mount."""
    uid, gid = os.getuid(), os.getgid()
    _checked(_libc.unshare(_CLONE_NEWUSER))
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")


def _works(*steps: Callable[[], None]) -> bool:
    """Tried in a child, since a namespace cannot be left."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        for step in steps:
            step()
        status = 0
    finally:
        os._exit(status)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
