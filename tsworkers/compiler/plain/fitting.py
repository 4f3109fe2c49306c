"""What the compiler needs of a graph and of its steps, for the parts of a plain workflow.

A workgraph's wiring is inferred and its interfaces are checked. Here both are known already.
"""

from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Step
from tsworkers.compiler.graph import Node
from tsworkers.compiler.plain.parts import Part
from tsworkers.compiler.plain.rewriting import Rewritten
from tsworkers.compiler.runnable import check_runnable
from tsworkers.compiler.steps import Fitted, Steps
from tsworkers.cwl.resources import request_of
from tsworkers.model.definition import Join, PlainValues
from tsworkers.model.hints import TransformationHint
from tsworkers.model.statuses import SIMULATED_BACKEND
from tsworkers.settings import Settings


class PlainGraph:
    def __init__(self, plain: Rewritten, hints: dict[str, TransformationHint]) -> None:
        self._plain = plain
        self.nodes = {part.name: self._node(part, hints[part.name]) for part in plain.parts.parts}
        self.outputs = {name: [source] for name, source in plain.parts.outputs.items()}
        taken = (source for node in self.nodes.values() for source in node.takes)
        self.used = {*plain.parts.outputs.values(), *taken}

    def _node(self, part: Part, hint: TransformationHint) -> Node:
        """What is spread is paired, and all else is shared. The first source is the step's pool."""
        step, arrays = self._plain.document.steps[part.name], self._plain.parts.arrays
        assert step.hint
        made = {name: intake for name, intake in part.intakes.items() if intake.from_a_step}
        # No CWL id has a `/`, so these are never taken for inputs of the process.
        paired = {f"/{name}": name for name in self._plain.columns.get(part.name, ())}
        paired |= {name: intake.source for name, intake in made.items() if intake.spread}
        shared = {name: intake.source for name, intake in made.items() if not intake.spread}
        fed = paired | dict(sorted(shared.items(), key=lambda item: item[1] not in arrays))
        driving = next(iter(fed), None)
        others = [name for name in fed if name != driving]
        return Node(
            part.name,
            part.place,
            hint,
            step.hint,
            [fed[driving]] if driving else [],
            step,
            driving_input=driving,
            partners={name: [fed[name]] for name in others},
            joins={name: Join.PAIR if name in paired else Join.SHARED for name in others},
        )


class PlainSteps(Steps):
    def __init__(self, plain: Rewritten, settings: Settings, diagnostics: Diagnostics) -> None:
        self._parts = {part.name: part for part in plain.parts.parts}
        self._arrays = plain.parts.arrays
        self._constants = plain.constants
        self._settings = settings
        self._diagnostics = diagnostics
        self.processes = {part.body.hash: part.body.process for part in plain.parts.parts}
        self.secondary_patterns = {
            pattern for part in plain.parts.parts for pattern in part.body.loaded.secondary_patterns
        }

    def fit(self, node: Node, step: Step, backend: str | None, max_inputs: int | None) -> Fitted:
        part = self._parts[step.name]
        body, intakes = part.body, part.intakes
        if backend != SIMULATED_BACKEND:
            here = self._settings.local and backend in ("workers", None)
            path = self._settings.workers.path if here else None
            check_runnable(body.loaded, path, self._diagnostics, part.place, whole=part.whole)
        constants = {
            name: self._constants.value(intake.source)
            for name, intake in intakes.items()
            if not (intake.from_a_step or intake.spread)
        }
        request = request_of(body.loaded)
        definition = {
            "request": request,
            "process": body.hash,
            "constants": self._constants.stored(constants, body.entry),
            "outputs": list(step.outputs),
            "plain": PlainValues(
                array_inputs=[name for name, i in intakes.items() if i.source in self._arrays],
                array_outputs=part.arrays,
            ),
        }
        return Fitted(definition, request.settled, self._constants.versions(constants))
