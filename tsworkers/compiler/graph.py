"""The dataflow between steps, and the rules that it must keep."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Link, Step
from tsworkers.compiler.parsing import Place, locate
from tsworkers.model.errors import suggest
from tsworkers.model.hints import TransformationHint, WorkgraphHint


@dataclass(frozen=True)
class Wiring:
    """Where one step's inputs come from."""

    # Its inputs that a feeder or another step supplies, with their sources.
    fed: dict[str, list[str]]
    driving_input: str | None

    @property
    def sources(self) -> list[str]:
        return self.fed.get(self.driving_input or "", [])


class Graph:
    def __init__(
        self,
        document: Document,
        workgraph: WorkgraphHint,
        hints: dict[str, TransformationHint],
        diagnostics: Diagnostics,
    ) -> None:
        self._document = document
        self._diagnostics = diagnostics
        self._streams = {f"{s.name}/{out}" for s in document.steps.values() for out in s.outputs}
        self._fed_inputs = {name for name, input_ in document.inputs.items() if input_.feeder}
        self.used: set[str] = set()
        self.wiring = {s.name: self._wire(s, hints[s.name]) for s in document.steps.values()}
        self.outputs = {name: self._deliver(name, link) for name, link in document.outputs.items()}
        self._check_references(workgraph, hints)
        for name in self._fed_inputs - self.used:
            message = f"no step takes the fed input '{name}'. Connect it, or remove it."
            diagnostics.error("unused-feeder", message, document.inputs[name].node.place)

    def upstream_first(self, producers: dict[str, list[str]]) -> list[str]:
        try:
            return list(TopologicalSorter(producers).static_order())
        except CycleError as error:
            cycle = error.args[1]
            self._diagnostics.error(
                "cycle",
                f"these steps feed each other: {' -> '.join(cycle)}. Remove one of the links.",
                self._document.steps[cycle[0]].node.place,
            )
            return list(producers)

    def _known(self, link: Link, field: str, candidates: set[str]) -> list[str]:
        place = link.node.places.get(field, link.node.place)
        for source in link.sources:
            if source not in candidates:
                message = f"nothing is named '{source}'. {suggest(source, candidates)}"
                self._diagnostics.error("unknown-source", message, place)
        if "pickValue" in link.node:
            message = (
                "`pickValue` has no meaning for a stream of files. Use it inside a `run` body."
            )
            self._diagnostics.error("unsupported", message, link.node.places["pickValue"])
        self.used.update(link.sources)
        return [source for source in dict.fromkeys(link.sources) if source in candidates]

    def _wire(self, step: Step, hint: TransformationHint) -> Wiring:
        for field, instead in (
            ("scatter", "The packer divides the work"),
            ("when", "Every parcel runs"),
        ):
            if field in step.node:
                self._diagnostics.error(
                    field,
                    f"`{field}` does not apply to a workgraph's own step. {instead}; "
                    f"to use `{field}` within a job, move it into a workflow under `run`.",
                    step.node.places[field],
                )
        fed = {}
        for name, link in step.inputs.items():
            sources = self._known(link, "source", self._streams | self._document.inputs.keys())
            if any(source in self._streams | self._fed_inputs for source in sources):
                fed[name] = sources
                if len(sources) > 1 and not self._streams.issuperset(sources):
                    message = f"'{name}' can merge only step outputs. Give each input its own step."
                    self._diagnostics.error("unsupported", message, link.node.place)
        return Wiring(fed, self._driving_input(step, hint.driving_input, list(fed)))

    def _driving_input(self, step: Step, named: str | None, fed: list[str]) -> str | None:
        place = step.hint.place if step.hint else step.node.place
        if named is not None and named not in fed:
            self._diagnostics.error(
                "driving-input",
                f"nothing feeds '{named}', so it cannot drive '{step.name}'. {suggest(named, fed)}",
                locate(step.hint and step.hint.value, ["driving_input"], place),
            )
        elif named is None and len(fed) > 1:
            self._diagnostics.error(
                "ambiguous-driving-input",
                f"step '{step.name}' has several fed inputs ({', '.join(fed)}). "
                "Name the one that is its pool with `driving_input`.",
                place,
            )
        return named if named in fed else next(iter(fed), None)

    def _deliver(self, name: str, link: Link) -> list[str]:
        if not link.sources:
            message = f"output '{name}' needs an `outputSource`. {suggest(name, self._streams)}"
            self._diagnostics.error("unknown-source", message, link.node.place)
        return self._known(link, "outputSource", self._streams)

    def _check_references(
        self, workgraph: WorkgraphHint, hints: dict[str, TransformationHint]
    ) -> None:
        document = self._document

        def expect(name: str, known: set[str], place: Place) -> None:
            if name not in known:
                message = f"nothing is named '{name}'. {suggest(name, known)}"
                self._diagnostics.error("unknown-source", message, place)

        def in_hint(*path: object) -> Place:
            return locate(document.hint.value, path, document.hint.place)

        if workgraph.target:
            expect(workgraph.target.output, set(self.outputs), in_hint("target", "output"))
        for index, data in enumerate(workgraph.data_management):
            files = self._streams | self._fed_inputs | self.outputs.keys()
            expect(data.files, files, in_hint("data_management", index, "files"))
            self.used.add(data.files)
            message = "data management is not available in this version."
            self._diagnostics.error_on_submission(
                "unsupported", message, in_hint("data_management")
            )
        for name, step in document.steps.items():
            if hints[name].after or len(self.wiring[name].fed) > 1:
                message = (
                    "`after`, and joins of several fed inputs, are not available in this version."
                )
                self._diagnostics.error_on_submission("unsupported", message, step.node.place)
