"""Sabotage for the workers of a test's cluster, steered by files in $TSW_SABOTAGE.

While `crash` exists, a worker kills itself the first time that any of them reaches each point: on
either side of every commit, and of every call to the backend or to a storage element.
"""

import os
import sys
from pathlib import Path


def _install(folder):
    import signal  # noqa: PLC0415
    import traceback  # noqa: PLC0415

    # Only for workers: the API may take longer than this over its first submission.
    os.environ["TSWORKERS_DEADLINE_SECONDS"] = "4"
    from tsworkers.backends.workers.backend import Workers  # noqa: PLC0415
    from tsworkers.db import replicas, worker_jobs  # noqa: PLC0415
    from tsworkers.db.session import Session  # noqa: PLC0415
    from tsworkers.storage.disk import Disk  # noqa: PLC0415
    from tsworkers.tasks.waker import CeleryWaker  # noqa: PLC0415

    def first_at(name):
        try:
            os.close(os.open(folder / "reached" / name, os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            return False
        return True

    def point(name):
        frames = [
            f
            for f in traceback.extract_stack()
            if "/tsworkers/" in f.filename and Path(f.filename).stem not in ("work", "session")
        ]
        file = Path(frames[-1].filename)
        module = file.parent.name if file.stem == "role" else file.stem
        where = f"{module}.{frames[-1].name}:{frames[-1].lineno} {name}"
        if (folder / "crash").exists() and "housekeeping" not in where and first_at(where):
            os.kill(os.getpid(), signal.SIGKILL)
        if (
            (folder / "freeze").exists()
            and where.startswith("pack.")
            and name == "before commit"
            and first_at("frozen")
        ):
            os.kill(os.getpid(), signal.SIGSTOP)

    def surround(owner, *names):
        for name in names:

            def surrounded(*args, original=getattr(owner, name), name=name, **options):  # noqa: B008
                point(f"before {name}")
                result = original(*args, **options)
                point(f"after {name}")
                return result

            setattr(owner, name, surrounded)

    surround(Session, "commit")
    surround(Workers, "submit", "find", "poll", "forget")
    surround(worker_jobs, "end_if_running")
    surround(Disk, "write", "remove")
    surround(replicas, "record_arrived")
    send = CeleryWaker._send

    def doubled(*args, **options):
        for _ in range(1 + (folder / "double").exists()):
            send(*args, **options)

    CeleryWaker._send = doubled


if os.environ.get("TSW_SABOTAGE") and "worker" in sys.orig_argv:
    _install(Path(os.environ["TSW_SABOTAGE"]))
