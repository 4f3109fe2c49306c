"""A compiled workgraph: every default resolved, and nothing left that names a file to read."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, SkipValidation

from tsworkers.model.errors import Problem
from tsworkers.model.hints import Plugin, Requirements, Target
from tsworkers.model.ranges import Ranges
from tsworkers.model.resources import Request
from tsworkers.model.statuses import ActionList, Pauser
from tsworkers.model.versions import Existing

# The name of a user job's only transformation.
JOB_STEP = "job"
# The stream of a step's partial results, which nothing but the step itself reads.
PARTIALS = "##partial"
# The descriptor key, and the mask, of a partial result: the most jobs that any of its inputs has passed.
LEVEL_KEY = "partial_level"


class Bundle(BaseModel):
    """A document with every file that it needs, by their absolute paths on the client."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    document: str
    # The id of the process to run, in a document that has several.
    process: str = "main"
    inputs: str | None = None
    # An empty folder's path ends in `/`.
    files: dict[str, bytes]
    unreadable: dict[str, str] = {}
    # Run it as a user job, whatever its hints say.
    user_job: bool = False
    # Whether the files that its constant inputs name were bundled too.
    attached: bool = False


class Process(BaseModel):
    """A step's `run` body with the files that it names, and what it inherits from outside."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    # `path#fragment`, where the fragment may be empty.
    entry: str
    files: dict[str, bytes]
    # Empty processes that hold the workflow's and then the step's requirements and hints.
    inherited: list[str] = []


class Transfer(BaseModel):
    """What a data transformation does. `index` does nothing: it feeds a join's partner input."""

    operation: Literal["replicate", "remove", "archive", "index"]
    storages: list[str] = []
    last_replica: bool = False


class Wait(BaseModel):
    """A transformation that must be done with a file before this one takes it."""

    member: str
    # Which files of a parcel that transformation has as its own inputs. With neither, it must drain.
    inputs: bool
    partners: list[str]


class Join(StrEnum):
    """How the core brings another fed input's files to a parcel, where no packer is asked to."""

    # For each of its inputs, the one that came from the same fed input.
    PAIR = "pair"
    # All that have the values of its packer's keys.
    KEYED = "keyed"
    # All of them, as a constant.
    SHARED = "shared"


def parameter_of(partner_input: str) -> str:
    """The input of the process that gets a partner. Further sources of `reads` are `reads#1` and so on."""
    return partner_input.partition("#")[0]


class PlainValues(BaseModel):
    """How a job of a plain workflow reads and writes CWL values, so that none loses its shape.

    An array is an entry for each element, or if it has none, one entry for the whole of it. Any other
    value, null included, is one entry.
    """

    # The inputs whose entries are the elements of an array, and the outputs that are stored so.
    array_inputs: list[str] = []
    array_outputs: list[str] = []


class TransformationDefinition(BaseModel):
    """The part of a transformation that never changes."""

    process: str = ""
    # What its CWL asks for. None if it has no process, or was stored before this was kept.
    request: Request | None = None
    transfer: Transfer | None = None
    driving_input: str | None = None
    # The streams that each of its other fed inputs takes its partners from.
    partners: dict[str, list[str]] = {}
    # Those of them that the core finds, and not the packer.
    joins: dict[str, Join] = {}
    # The inputs with several sources whose `linkMerge` is `merge_flattened`.
    flattened: list[str] = []
    plain: PlainValues | None = None
    after: list[Wait] = []
    constants: dict[str, Any] = {}
    outputs: list[str] = []
    # `dirac:Name` and `dirac:Metadata`, by output.
    names: dict[str, str] = {}
    metadata: dict[str, dict[str, Any]] = {}
    sandbox: list[str] = []
    # The workgraph input that it is fed from, if any.
    workgraph_input: str | None
    # Whether its own feeder evaluates that input, rather than following another transformation's.
    evaluates: bool
    # Whether that evaluation only follows another input, as `Ancestors` does.
    derived: bool
    # Whether other transformations follow its evaluation.
    shares: bool
    # Whether the feeder reckons with what became of its inputs, and so must hear of it.
    counts: bool
    # Whether it only feeds another column of a sheet, for pairs, and so is not shown unless it is stuck.
    hidden: bool = False
    held: Pauser | None
    packer: Plugin
    # Whether a failed parcel may be retried in parts.
    divisible: bool
    # Whether the outputs of all but a group's last job go back into its own pool.
    reduces: bool = False
    # How its inputs are cut as they are fed, if they are.
    ranges: Ranges | None = None
    failure_hook: Plugin
    active_hook: Plugin | None

    def joined(self, *joins: Join | None) -> list[str]:
        """Its other fed inputs that are joined in one of these ways, where None is by the packer."""
        return [name for name in self.partners if self.joins.get(name) in joins]

    @property
    def made(self) -> list[str]:
        """The streams that hold the files that its jobs make."""
        return [*self.outputs, PARTIALS] if self.reduces else self.outputs

    @property
    def removes(self) -> bool:
        return self.transfer is not None and self.transfer.operation == "remove"


class WorkgraphDefinition(BaseModel):
    """The part of a workgraph that never changes."""

    # Each workgraph output's sources, as `step/output`.
    outputs: dict[str, list[str]]
    target: Target | None
    scouts: bool
    scouting_hook: Plugin
    active_hooks: list[Plugin]
    user_job: bool = False
    # Set for a plain workflow: the outputs that are stored as an entry for each element.
    array_outputs: list[str] | None = None
    # The `secondaryFiles` of every step's inputs, apart from expressions.
    secondary_patterns: list[str] = []

    @property
    def delivered(self) -> set[str]:
        return {source for sources in self.outputs.values() for source in sources}


class CompiledTransformation(BaseModel):
    name: str
    definition: TransformationDefinition
    feeder: Plugin
    requirements: Requirements
    actions: dict[ActionList, list[Plugin]]
    # The transformations that it depends on, and whether its packer waits on each.
    producers: dict[str, bool]
    plugins: dict[str, str]


class CompiledWorkgraph(BaseModel):
    name: str
    label: str | None
    type: str | None
    definition: WorkgraphDefinition
    approving: list[Plugin]
    plugins: dict[str, str]
    # Upstream first.
    transformations: list[CompiledTransformation]
    processes: dict[str, Process]
    # Constants: files to register in place, and catalogued ones with where each is named.
    files: list[Existing]
    lfns: dict[str, tuple[str, int]]
    # The files that each fed input's feeder is to find, where that is known in advance.
    expected: SkipValidation[dict[str, list[Existing]]]
    # The fed inputs whose feeder finds nothing. That is an error, unless the line removed their files.
    empty: dict[str, Problem] = {}
    # A digest of each thing that, if changed, makes this a different run.
    fingerprint: dict[str, str]


def shared_stream(workgraph_input: str) -> str:
    """Name the stream through which transformations share an input. No CWL id contains a `#`."""
    return f"#{workgraph_input}"


def files_of_input(workgraph_input: str) -> str:
    """Name the fingerprint entry that holds the digest of a workgraph input's files."""
    return f"the files of input '{workgraph_input}'"
