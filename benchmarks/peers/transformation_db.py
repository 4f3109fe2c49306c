"""Times DIRAC's TransformationDB, through its public methods, on a private MariaDB.

Runs in DIRAC's own environment, and prints its figures as JSON. MariaDB keeps its durable defaults
and gets the same buffer memory as local mode's PostgreSQL.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import DIRAC

LIFECYCLE_INPUTS = {1: 1000, 10: 4000}
BATCH = 1000


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def ok(result):
    if not result["OK"]:
        raise SystemExit(result["Message"])
    return result["Value"]


@contextmanager
def mariadb(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    common = [
        "--no-defaults",
        f"--datadir={folder}/data",
        *(["--user=root"] if os.getuid() == 0 else []),
    ]
    subprocess.run(["mariadb-install-db", *common], check=True, capture_output=True)
    options = [
        f"--socket={folder}/socket",
        f"--port={port}",
        "--bind-address=127.0.0.1",
        "--skip-grant-tables",
    ]
    with subprocess.Popen(
        ["mariadbd", *common, *options, "--innodb-buffer-pool-size=256M"], stderr=subprocess.DEVNULL
    ) as server:
        try:
            client = ["mariadb", "--no-defaults", f"--socket={folder}/socket"]
            while subprocess.run(
                [*client, "-e", "CREATE DATABASE TransformationDB"],
                capture_output=True,
                check=False,
            ).returncode:
                time.sleep(0.2)
            schema = (
                Path(DIRAC.__file__).parent / "TransformationSystem" / "DB" / "TransformationDB.sql"
            )
            subprocess.run(client, input=schema.read_bytes(), check=True)
            yield port
        finally:
            server.kill()


def connect(port):
    from DIRAC.ConfigurationSystem.Client.ConfigurationData import gConfigurationData  # noqa: PLC0415
    from DIRAC.TransformationSystem.DB.TransformationDB import TransformationDB  # noqa: PLC0415

    for name, value in {
        "Host": "127.0.0.1",
        "Port": str(port),
        "User": "root",
        "Password": "none",
    }.items():
        gConfigurationData.setOptionInCFG(f"/Systems/Databases/{name}", value)
    gConfigurationData.setOptionInCFG(
        "/Systems/Transformation/Databases/TransformationDB/DBName", "TransformationDB"
    )
    return TransformationDB()


def fed(db, name, count):
    id_ = ok(
        db.addTransformation(name, "", "", "bench", "bench", "Merge", "Standard", "Manual", "")
    )
    for start in range(0, count, BATCH):
        ok(
            db.addFilesToTransformation(
                id_, [f"/{name}/{n}" for n in range(start, min(start + BATCH, count))]
            )
        )
    return id_


def lifecycle(db, size):
    id_ = fed(db, f"groups{size}", LIFECYCLE_INPUTS[size])
    files = ok(db.getTransformationFiles({"TransformationID": id_}))
    for start in range(0, len(files), size):
        task = ok(
            db.addTaskForTransformation(id_, [file["LFN"] for file in files[start : start + size]])
        )
        ok(db.reserveTask(id_, task))
        ok(db.setTaskStatusAndWmsID(id_, task, "Submitted", task))
        ok(db.setTaskStatus(id_, task, "Done"))
    ok(
        db.setFileStatusForTransformation(
            id_, {file["FileID"]: ("Processed", False) for file in files}
        )
    )
    if ok(db.getTransformationStats(id_))["Processed"] != len(files):
        raise SystemExit("not every file was processed")


def main(pool):
    with tempfile.TemporaryDirectory() as folder, mariadb(folder) as port:
        db = connect(port)
        figures = {
            f"lifecycle {size}": count / timed(lambda size=size: lifecycle(db, size))
            for size, count in LIFECYCLE_INPUTS.items()
        }
        figures["feed"] = pool / timed(lambda: fed(db, "pool", pool))
        figures["status"] = 1000 * statistics.median(
            timed(lambda: ok(db.getTransformationStats("pool"))) for _ in range(5)
        )
        figures["clean"] = timed(lambda: ok(db.cleanTransformation("pool")))
    print(json.dumps(figures))


if __name__ == "__main__":
    main(int(sys.argv[1]))
