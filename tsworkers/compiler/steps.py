"""The part of a transformation that comes from its step's process."""

from dataclasses import dataclass, field
from typing import Any

from tsworkers.compiler.constants import Constants
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Step
from tsworkers.compiler.graph import Node
from tsworkers.compiler.interface import Interface
from tsworkers.compiler.processes import Bodies
from tsworkers.compiler.runnable import check_runnable
from tsworkers.cwl.load import LoadedProcess
from tsworkers.cwl.resources import request_of
from tsworkers.model.definition import Join, Process, parameter_of
from tsworkers.model.statuses import SIMULATED_BACKEND
from tsworkers.settings import Settings


@dataclass
class Fitted:
    # Fields of the transformation's definition.
    definition: dict[str, Any] = field(default_factory=dict)
    # What its CWL asks for, whatever its inputs.
    requirements: dict[str, int] = field(default_factory=dict)
    # The size and age of each of this machine's files among its constants.
    versions: list[object] = field(default_factory=list)
    loaded: LoadedProcess | None = None


class Steps:
    def __init__(
        self,
        bodies: Bodies,
        constants: Constants,
        settings: Settings,
        diagnostics: Diagnostics,
        *,
        user_job: bool,
    ) -> None:
        self._bodies = bodies
        self._constants = constants
        self._settings = settings
        self._diagnostics = diagnostics
        self._user_job = user_job
        self.processes: dict[str, Process] = {}
        self.secondary_patterns: set[str] = set()
        # The types of each `step/output` that has been fitted.
        self._made: dict[str, frozenset[str]] = {}

    def fit(self, node: Node, step: Step, backend: str | None, max_inputs: int | None) -> Fitted:
        fed = {node.driving_input, *map(parameter_of, node.partners)}
        values = {
            name: self._constants.of(link) for name, link in step.inputs.items() if name not in fed
        }
        body = self._bodies.of(step, self._constants.attachments(values))
        if body is None:
            return Fitted({"outputs": list(step.outputs)})
        self.processes[body.hash] = body.process
        self.secondary_patterns |= body.loaded.secondary_patterns
        if backend != SIMULATED_BACKEND:
            here = self._settings.local and backend in ("workers", None)
            path = self._settings.workers.path if here else None
            check_runnable(body.loaded, path, self._diagnostics, step.node.places["run"])
        interface = Interface(step, body.loaded, self._diagnostics)
        for name, sources in (node.partners | {node.driving_input: node.sources}).items():
            if name is not None:
                gathered = node.joins.get(name) in (Join.SHARED, Join.KEYED)
                most = 2 if "#" in name else None if gathered else max_inputs
                interface.check_fed_input(parameter_of(name), sources, most)
                interface.check_edges(
                    parameter_of(name), {s: self._made[s] for s in sources if s in self._made}
                )
        constants = interface.constants(values, self._constants.unsupplied)
        outputs = interface.outputs(files_only=self._user_job)
        self._made |= {
            f"{node.name}/{name}": made.types for name, made in body.loaded.outputs.items()
        }
        request = request_of(body.loaded)
        definition = {
            "request": request,
            "process": body.hash,
            "constants": self._constants.stored(constants, body.entry),
            "outputs": outputs,
            "names": interface.markers(outputs, "Name", str) | node.names,
            "metadata": interface.markers(outputs, "Metadata", dict),
        }
        return Fitted(definition, request.settled, self._constants.versions(constants), body.loaded)
