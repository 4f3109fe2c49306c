"""conda-forge's builds of the programs that local mode runs, fetched once into a cache."""

import asyncio
import fcntl
import os
from collections.abc import Callable
from pathlib import Path

from tsworkers.home import program_cache
from tsworkers.model.errors import BadRequest, Unavailable

# A home's database opens only with the major version that made it.
_SERVER_PACKAGES = ["postgresql 17.*", "valkey-server"]
_SERVERS = ("initdb", "postgres", "valkey-server")


def servers(configured: Path | None, say: Callable[[str], None]) -> Path:
    """Return the directory that holds PostgreSQL's and Valkey's programs."""
    if configured is None:
        return fetch("servers-17", _SERVER_PACKAGES, say)
    for directory in (configured, configured / "bin"):
        if all((directory / name).exists() for name in _SERVERS):
            return directory.absolute()
    raise BadRequest(
        f"The `programs` setting names {configured}, which must hold {', '.join(_SERVERS)}."
    )


def fetch(name: str, packages: list[str], say: Callable[[str], None]) -> Path:
    """Return the `bin` directory of an environment with these packages, installing it if needed."""
    prefix = program_cache() / name
    ready = prefix / ".ready"
    if ready.exists():
        return prefix / "bin"
    # These are public programs in a folder of our own, and root's database runs them as `nobody`.
    umask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not ready.exists():
                say(f"Fetching {', '.join(packages)} from conda-forge into {prefix}, once.")
                asyncio.run(_install(packages, prefix))
                ready.touch()
    except Exception as error:  # rattler's errors share no base class
        raise Unavailable(
            f"Cannot fetch {', '.join(packages)} from conda-forge: {error}. On an offline "
            "machine, set TSWORKERS_PROGRAMS to a directory that holds these programs."
        ) from error
    finally:
        os.umask(umask)
    return prefix / "bin"


async def _install(specs: list[str], prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve  # noqa: PLC0415  # needed once

    downloads = program_cache() / "downloads"
    records = await solve(
        ["conda-forge"], specs, gateway=Gateway(downloads), virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, cache_dir=downloads, show_progress=False)
