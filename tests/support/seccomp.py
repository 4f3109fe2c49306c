"""`python -m tests.support.seccomp CALL,CALL COMMAND...` runs a command that may not make those calls.

That is how a container's default profile forbids namespaces, and how an old kernel lacks Landlock.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

NUMBERS = {"unshare": {"x86_64": 272, "aarch64": 97}[platform.machine()], "landlock": 444}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x50000 | errno.EPERM
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, FILTER = 22, 38, 2

if __name__ == "__main__":
    program = [(LOAD, 0, 0, 0)]
    for call in sys.argv[1].split(","):
        program += [(JUMP_IF_EQUAL, 0, 1, NUMBERS[call]), (RETURN, 0, 0, FAIL)]
    program.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    libc = ctypes.CDLL(None)
    assert libc.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    assert libc.prctl(PR_SET_SECCOMP, ctypes.c_ulong(FILTER), described) == 0
    os.execvp(sys.argv[2], sys.argv[2:])
