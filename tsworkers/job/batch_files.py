"""The files through which a batch job is given its work, and hands back its outcome."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from tsworkers.model.definition import Process
from tsworkers.model.versions import Location, Version

SCRIPT = "run.sh"
MANIFEST = "manifest.json"


class Manifest(BaseModel):
    """What all the jobs of one submission share."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    process: Process
    # The settings of the storage elements that the node reaches by itself.
    reached: dict[str, dict[str, Any]]
    # The elements whose files the scheduler carries to the node and back.
    carried: list[str]
    # The settings that bear on a payload.
    payload_settings: dict[str, Any] = {}


@dataclass(frozen=True)
class BatchFiles:
    """One job's files. They have the same names in the spool and in a scheduler's sandbox."""

    directory: Path
    position: int | str

    def manifest(self) -> Manifest:
        return Manifest.model_validate_json((self.directory / MANIFEST).read_bytes())

    def _named(self, suffix: str) -> Path:
        return self.directory / f"{self.position}.{suffix}"

    @property
    def job(self) -> Path:
        return self._named("job")

    @property
    def log(self) -> Path:
        """What the setup script and the wrapper said, as opposed to the payload."""
        return self._named("log")

    @property
    def started(self) -> Path:
        return self._named("started")

    @property
    def outcome(self) -> Path:
        return self._named("outcome")

    @property
    def inbound(self) -> Path:
        """A folder for each carried element, which stands for its root."""
        return self._named("in")

    @property
    def outbound(self) -> Path:
        """What the job stored in its own directory, if that is on a carried element."""
        return self._named("out")

    def sent(self, version: Version) -> list[Location]:
        """Those of a file's replicas that the scheduler carries for this job."""
        return [
            replica
            for replica in version.replicas
            if os.path.lexists(self.inbound / replica.storage / replica.path.strip("/"))
        ]
