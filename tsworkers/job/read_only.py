"""A view of this machine's files through which nothing can be written, even by root.

A helper process sits in a mount namespace where every mount is read-only, and its `/proc/PID/root`
is the view. Payloads are given links into it, so files are neither copied nor at risk.
"""

import os
import subprocess
import sys
from pathlib import Path

_HELPER = """
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
NEWNS, NEWUSER, MOUNT_SETATTR, RECURSIVE, RDONLY, SLAVE = 0x20000, 0x10000000, 442, 0x8000, 1, 1 << 19
if libc.unshare(NEWNS) == 0 or libc.unshare(NEWUSER | NEWNS) == 0:
    attributes = struct.pack("QQQQ", RDONLY, 0, SLAVE, 0)
    if libc.syscall(MOUNT_SETATTR, -1, b"/", RECURSIVE, attributes, ctypes.c_size_t(32)) == 0:
        print(flush=True)
        sys.stdin.read()
"""


class _View:
    def __init__(self) -> None:
        self._helper: subprocess.Popen[bytes] | None = None
        self._possible = True

    def of(self, file: Path) -> Path | None:
        """None where the kernel or a container forbids it, or on a mount newer than the view."""
        if self._possible and (self._helper is None or self._helper.poll() is not None):
            pipe = subprocess.PIPE
            self._helper = subprocess.Popen(
                [sys.executable, "-IS", "-c", _HELPER], stdin=pipe, stdout=pipe, env={}
            )
            self._possible = bool(self._helper.stdout and self._helper.stdout.readline())
        if not (self._possible and self._helper):
            return None
        # An absolute link on the way would lead back out of the view.
        seen = f"/proc/{self._helper.pid}/root{os.path.realpath(file)}"
        return Path(seen) if os.access(seen, os.R_OK) and not os.access(seen, os.W_OK) else None


read_only = _View().of
