"""Earlier releases, taken from this repository's history, to make the homes that users have."""

import compileall
import io
import subprocess
import tarfile
import tomllib
from pathlib import Path

from tests.support.servers import need

ROOT = Path(__file__).parents[2]
# By the database schema that each wrote.
RELEASES = {"0001": "164f282"}


def unpack(schema, directory):
    """Returns what to put first on PYTHONPATH to run that release with today's libraries."""
    command = ["git", "-C", ROOT, "archive", RELEASES[schema], "tsworkers", "pyproject.toml"]
    archive = subprocess.run(command, capture_output=True, check=False)
    need(archive.returncode == 0, "the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory, filter="data")
    compileall.compile_dir(directory, quiet=2)
    project = tomllib.loads((directory / "pyproject.toml").read_text())["project"]
    (info := directory / f"tsworkers-{project['version']}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: tsworkers\nVersion: {project['version']}\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
            for group, points in project["entry-points"].items()
        )
    )
    return directory
