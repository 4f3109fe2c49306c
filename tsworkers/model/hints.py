"""The `dirac:` hints as users write them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

NAMESPACE = "https://diracgrid.org/cwl#"

MOST_PROCESSORS, MOST_MB = 2**20, 2**30

InitialState = Literal["Active", "Stopped", "Paused"]
# A bare `args:` is null in YAML.
Args = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


class Strict(BaseModel):
    """A model that refuses unknown fields."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Plugin(Strict):
    name: str
    args: Args = {}


class HookHint(Strict):
    name: str = Field(alias="hook")
    args: Args = {}


class ActionHint(Strict):
    name: str = Field(alias="action")
    args: Args = {}


class WorkgraphHooks(Strict):
    ScoutingToApproving: HookHint | None = None
    Active: HookHint | None = None


class TransformationHooks(Strict):
    Active: HookHint | None = None
    HandleFailedInput: HookHint | None = None


class ActionLists(Strict):
    Finalizing: list[ActionHint] = []
    Archiving: list[ActionHint] = []
    Cleaning: list[ActionHint] = []


class Requirements(Strict):
    """What a transformation's future parcels ask of a backend."""

    backend: str | None = Field(None, description="Default: the workgraph's.")
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    priority: int = Field(0, ge=-1000, le=1000, description="Higher runs first.")
    output_storage: str | None = None
    output_se: str | None = Field(
        None, exclude=True, description="DiracX's name for `output_storage`."
    )
    max_in_flight: PositiveInt | None = Field(None, description="Parcels handed over at once.")
    cores: int | None = Field(None, gt=0, le=MOST_PROCESSORS)
    memory_mb: int | None = Field(None, gt=0, le=MOST_MB, description="Memory set aside for a job.")
    disk_mb: int | None = Field(None, gt=0, le=MOST_MB, description="Scratch space for a job.")
    gpus: int | None = Field(None, gt=0, le=MOST_PROCESSORS)
    time_limit_seconds: PositiveInt | None = Field(None, description="A longer job is killed.")
    expected_seconds: PositiveInt | None = Field(None, description="Measured; never enforced.")

    @model_validator(mode="before")
    @classmethod
    def _one_name_for_storage(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or "output_se" not in given:
            return given
        rest = {name: value for name, value in given.items() if name != "output_se"}
        if rest.setdefault("output_storage", given["output_se"]) != given["output_se"]:
            raise ValueError("`output_se` is another name for `output_storage`. Give only one")
        return rest


class Target(Strict):
    output: str
    files: PositiveInt | None = None


class TransformationHint(Strict):
    packer: Plugin | None = None
    driving_input: str | None = None
    union: bool = Field(
        False, description="Pool an input's several sources, instead of pairing them."
    )
    after: list[str] = []
    initial_state: InitialState | None = None
    hooks: TransformationHooks = TransformationHooks()
    actions: ActionLists = ActionLists()
    output_sandbox: list[str] = []
    requirements_template: Requirements = Requirements()


class DataManagement(Strict):
    id: str | None = None
    operation: Literal["replicate", "remove", "archive"]
    files: str
    destination: str | list[str] = []
    storage: str | list[str] = []
    allow_last_replica: bool = Field(
        False, description="Lets a removal destroy inputs or deliverables."
    )
    after: list[str] = []
    initial_state: InitialState | None = None
    packer: Plugin | None = None
    actions: ActionLists = ActionLists()
    output_sandbox: list[str] = []


class WorkgraphHint(Strict):
    # An unquoted 1.0 is a number in YAML.
    schema_version: Annotated[Literal["1.0"], BeforeValidator(str)] = "1.0"
    type: str | None = None
    target: Target | None = None
    output_sandbox: list[str] = []
    hooks: WorkgraphHooks = WorkgraphHooks()
    approving: list[ActionHint] = []
    data_management: list[DataManagement] = []


class JobHint(Strict):
    output_sandbox: list[str] = []
    requirements_template: Requirements = Requirements()


class Defaults(Strict):
    """Hints that an installation writes once, for every document or for those of one type."""

    workgraph: WorkgraphHint = WorkgraphHint()
    transformation: TransformationHint = TransformationHint()
