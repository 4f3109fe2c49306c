"""The container engine that a node has, and how cwltool is told to use it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path

import platformdirs

from tsworkers.model.errors import BadRequest, suggest

# A property of the node rather than of the installation, so a `setup` script can export it.
VARIABLE = "TSWORKERS_CONTAINERS"
# Each engine's program, in order of preference. Apptainer installs itself as `singularity` too.
PROGRAMS = {"apptainer": "singularity", "podman": "podman", "docker": "docker"}
DOCKER_SOCKET = "/var/run/docker.sock"
NO_ENGINE = (
    "the process requires a container, and this machine has no usable Apptainer, Podman or "
    "Docker. Install one, or move DockerRequirement to `hints` to run without it"
)
KILL_SECONDS = 30


def find_engine() -> str | None:
    chosen = os.environ.get(VARIABLE) or "auto"
    if chosen not in (choices := ("auto", "none", *PROGRAMS)):
        raise BadRequest(f"{VARIABLE} cannot be '{chosen}'. {suggest(chosen, choices)}")
    if chosen == "auto":
        return next(filter(_usable, PROGRAMS), None)
    return None if chosen == "none" else chosen


def _usable(engine: str) -> bool:
    # Docker's client is often installed where no daemon runs, or where this user may not use it.
    served = engine != "docker" or "DOCKER_HOST" in os.environ or os.access(DOCKER_SOCKET, os.W_OK)
    return served and shutil.which(PROGRAMS[engine]) is not None


@contextmanager
def using(engine: str) -> Iterator[dict[str, bool]]:
    """Yields the options of cwltool's that select an engine."""
    if engine == "apptainer" and "CWL_SINGULARITY_CACHE" not in os.environ:
        # Otherwise images are pulled into the working directory.
        cache = platformdirs.user_cache_path("tsworkers") / "images"
        cache.mkdir(parents=True, exist_ok=True)
        os.environ["CWL_SINGULARITY_CACHE"] = str(cache)
    # cwltool hands stderr to the engine's `pull`, and Celery replaces it with a logger.
    with redirect_stderr(sys.__stderr__):
        yield {
            "use_container": True,
            "podman": engine == "podman",
            "singularity": engine == "apptainer",
        }


def kill_container(arguments: Sequence[str]) -> None:
    """Kill a command's container, which would otherwise outlive the client that started it.

    The first `--cidfile` option is the one that cwltool added.
    """
    option = next((word for word in arguments if word.startswith("--cidfile=")), None)
    if option:
        with suppress(OSError, subprocess.TimeoutExpired):
            container = Path(option.partition("=")[2]).read_text().strip()
            command = [arguments[0], "kill", container]
            subprocess.run(command, capture_output=True, timeout=KILL_SECONDS, check=False)
