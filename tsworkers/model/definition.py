"""A compiled workgraph: every default resolved, and nothing left that names a file to read."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from tsworkers.model.hints import Plugin, Requirements, Target
from tsworkers.model.statuses import ActionList, Pauser


class Bundle(BaseModel):
    """A document with every file that it needs, by their absolute paths on the client."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    document: str
    inputs: str | None = None
    files: dict[str, bytes]
    unreadable: dict[str, str] = {}


class Process(BaseModel):
    """A step's `run` body with the files that it names, and what it inherits from outside."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    # `path#fragment`, where the fragment may be empty.
    entry: str
    files: dict[str, bytes]
    # Empty processes that hold the workflow's and then the step's requirements and hints.
    inherited: list[str] = []


class MemberDefinition(BaseModel):
    """The part of a transformation that never changes."""

    process: str
    driving_input: str | None
    constants: dict[str, Any]
    outputs: list[str]
    sandbox: list[str]
    # The workgraph input that it is fed from, if any.
    workgraph_input: str | None
    # Whether its own feeder evaluates that input, rather than following another member's.
    external: bool
    # Whether other members follow its evaluation.
    shares: bool
    # Whether the feeder reckons with what became of its inputs, and so must hear of it.
    counts: bool
    held: Pauser | None
    packer: Plugin
    failure_hook: Plugin
    active_hook: Plugin | None


class WorkgraphDefinition(BaseModel):
    """The part of a workgraph that never changes."""

    # Each workgraph output's sources, as `step/output`.
    outputs: dict[str, list[str]]
    target: Target | None
    scouts: bool
    scouting_hook: Plugin
    active_hooks: list[Plugin]


class CompiledMember(BaseModel):
    name: str
    definition: MemberDefinition
    feeder: Plugin
    requirements: Requirements
    actions: dict[ActionList, list[Plugin]]
    producers: list[str]
    plugins: dict[str, str]


class CompiledWorkgraph(BaseModel):
    name: str
    label: str | None
    type: str | None
    definition: WorkgraphDefinition
    approving: list[Plugin]
    plugins: dict[str, str]
    # Upstream first.
    members: list[CompiledMember]
    processes: dict[str, Process]
    # A digest of each thing that, if changed, makes this a different run.
    fingerprint: dict[str, str]


def shared_stream(workgraph_input: str) -> str:
    """The stream through which members follow a shared input. No CWL id has a `#`."""
    return f"#{workgraph_input}"
