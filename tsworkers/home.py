"""Where local mode keeps things."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import platformdirs

# A socket's path has room for about 100 bytes, and its own name needs 25 of them.
_PLAIN = re.compile(r"[\w./-]{1,70}", re.ASCII)


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def current(cls) -> "Home":
        named = os.environ.get("TSWORKERS_HOME")
        root = Path(named).expanduser() if named else platformdirs.user_data_path("tsworkers")
        return cls(root.resolve())

    @property
    def config(self) -> Path:
        return self.root / "config.yaml"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def runtime(self) -> Path:
        """The folder for sockets and scratch files: in the home, if that suits URLs, globs and shells."""
        if _PLAIN.fullmatch(str(self.root)):
            return self.root / "run"
        name = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]
        # Not $TMPDIR: every command must find the same place.
        return Path(f"/tmp/tsworkers-{os.getuid()}-{name}")

    @property
    def api_socket(self) -> Path:
        return self.runtime / "api.sock"

    @property
    def broker_socket(self) -> Path:
        return self.runtime / "valkey.sock"

    @property
    def control_socket(self) -> Path:
        return self.runtime / "control.sock"

    @property
    def database_sockets(self) -> Path:
        return self.runtime / "postgres"

    @property
    def broker_url(self) -> str:
        return f"redis+socket://{self.broker_socket}"

    @property
    def database_url(self) -> str:
        return f"postgresql://tsworkers@/postgres?host={self.database_sockets}&port=5432"


def program_cache() -> Path:
    # PostgreSQL will not run as root, and `nobody` cannot reach into root's home.
    if os.getuid() == 0:
        return Path("/var/cache/tsworkers")
    return platformdirs.user_cache_path("tsworkers")
