"""An installation's settings: the environment (`TSWORKERS_*`) over one YAML file."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tsworkers.home import Home, program_cache
from tsworkers.model.errors import BadRequest, explain
from tsworkers.model.hints import Defaults, Strict
from tsworkers.settings.batch import HTCondor, Slurm
from tsworkers.settings.server import Service

# Local mode's name for this machine's whole file system, from which files are only ever read.
HOST = "host"


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError("must be an absolute path")
    return path


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]


class Sweep(Strict):
    enabled: bool = True
    interval_seconds: PositiveFloat = 1


class Sweeps(Strict):
    """The sweeps' periods. Retries, backend polls and scouts wait for the three quickest sweeps."""

    feed: Sweep = Sweep(interval_seconds=3)
    pack: Sweep = Sweep()
    dispatch: Sweep = Sweep(interval_seconds=3)
    complete: Sweep = Sweep()
    act: Sweep = Sweep(interval_seconds=3)
    steer: Sweep = Sweep()
    jobs: Sweep = Sweep(interval_seconds=3)


class StorageElement(Strict):
    url: str = Field(
        pattern=r"^(/|[a-z0-9]+://[^@]*$)",
        description="A directory that all workers share, or a URL without credentials: s3://, root://.",
    )
    options: dict[str, SecretStr | bool | int | dict[str, Any]] = Field(
        {}, description="For fsspec: for S3, `key`, `secret` and `endpoint_url`."
    )

    def revealed_options(self) -> dict[str, Any]:
        return {
            k: v.get_secret_value() if isinstance(v, SecretStr) else v
            for k, v in self.options.items()
        }


class Workers(Strict):
    """The `workers` backend."""

    path: str = Field("/usr/local/bin:/usr/bin:/bin", description="The PATH that payloads see.")
    scratch: Path = Field(
        default_factory=lambda: Path(tempfile.gettempdir(), f"tsworkers-{os.getuid()}"),
        description="Where jobs run. On the storage's file system, outputs move without a copy.",
    )
    lease_seconds: PositiveFloat = Field(
        15, description="A job whose worker is silent for twice this long is lost."
    )


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TSWORKERS_", env_nested_delimiter="__", extra="forbid"
    )

    database_url: SecretStr = Field(SecretStr(""), description="Unset in local mode.")
    broker_url: SecretStr = SecretStr("redis://localhost")
    local: bool = Field(False, description="Documents may name any file of this machine.")
    programs: Path | None = Field(
        None, description="Local mode: a directory holding PostgreSQL's and Valkey's programs."
    )

    storage: dict[str, StorageElement] = {}
    output_storage: str = "data"
    backend: str = "workers"
    workers: Workers = Field(default_factory=Workers)

    writable: list[AbsolutePath] = Field(
        [], description="Folders that payloads may write to, besides their own and /tmp."
    )
    linger_seconds: PositiveFloat = Field(
        30, description="How long a job's processes may write on after its command has ended."
    )
    slurm: Slurm = Slurm()
    htcondor: HTCondor = HTCondor()
    service: Service = Service()

    defaults: Defaults = Defaults()
    types: dict[str, Defaults] = {}
    max_doublings: int = Field(3, ge=0, le=10, description="Of a request that a job outgrew.")
    archive_after_days: float = Field(30, ge=0)

    sweeps: Sweeps = Sweeps()
    poll_seconds: PositiveFloat = Field(
        10, description="How often hooks, Pending actions and backends are asked again."
    )
    feeder_poll_seconds: PositiveFloat = Field(
        60, description="How often an external feeder that is not exhausted is asked again."
    )
    resend_seconds: PositiveFloat = Field(
        8, description="A wake-up that nobody served in this time is sent again."
    )
    max_backoff_seconds: PositiveFloat = Field(60, description="For a task that keeps failing.")
    deadline_seconds: PositiveFloat = Field(
        120, description="The longest that a plugin or a backend may take to answer."
    )
    slice_seconds: PositiveFloat = Field(1, description="How long a task works before it requeues.")
    batch_size: PositiveInt = Field(2000, description="Rows per transaction.")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings() -> Settings:
    """An installation's settings, or local mode's if they name no database."""
    home = Home.current()
    named = os.environ.get("TSWORKERS_CONFIG")
    file = Path(named) if named else home.config if home.config.exists() else None
    where = f"{file} or the TSWORKERS_ variables" if file else "the TSWORKERS_ variables"
    try:
        values = YAML(typ="safe").load(file) if file else None
        settings = Settings(**(values or {}))
    except ValidationError as error:
        raise BadRequest(f"Correct the settings in {where}: {explain(error)}") from None
    except YAMLError as error:
        # The parser's own words quote the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        place = f", at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise BadRequest(
            f"{file} is not valid YAML{place}. Check the indentation, quote any value that holds "
            "punctuation, give each key once, and save it as UTF-8."
        ) from None
    except (OSError, SettingsError, TypeError) as error:
        raise BadRequest(f"Cannot read the settings in {where}: {error}") from None
    return settings if "database_url" in settings.model_fields_set else _for_home(settings, home)


def _for_home(settings: Settings, home: Home) -> Settings:
    tools = [Path(sys.executable).parent, program_cache() / "nodejs" / "bin"]
    workers = {
        "path": os.pathsep.join([os.environ.get("PATH", os.defpath), *map(str, tools)]),
        "scratch": home.runtime / "scratch",
    }
    return settings.model_copy(
        update={
            "local": True,
            "database_url": SecretStr(home.database_url),
            "broker_url": settings.broker_url
            if "broker_url" in settings.model_fields_set
            else SecretStr(home.broker_url),
            "storage": {"data": StorageElement(url=str(home.data))} | settings.storage,
            "workers": Workers(**workers | settings.workers.model_dump(exclude_unset=True)),
        }
    )
