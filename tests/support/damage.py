"""Changing files as accidents do."""

import os


def rewrite(file, text):
    """Also one that is read-only."""
    file.chmod(0o644)
    file.write_text(text)


def rot(file):
    """Other bytes, which no `stat` shows."""
    before = file.stat()
    rewrite(file, "?" * before.st_size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
