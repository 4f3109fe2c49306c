"""The graph of a document's transformations and their sources, and the checks on it."""

from dataclasses import dataclass, field

from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Hint, Link, Step, usable_name
from tsworkers.compiler.namespace import dirac_name
from tsworkers.compiler.parsing import Map, Place, locate
from tsworkers.compiler.wiring import Shape, Wirer
from tsworkers.model.definition import Join, Transfer
from tsworkers.model.errors import suggest
from tsworkers.model.hints import DataManagement, TransformationHint, WorkgraphHint
from tsworkers.model.naming import is_template


@dataclass
class Node:
    """A step or a data transformation. A source is a fed workgraph input, or `step/output`."""

    name: str
    place: Place
    hint: TransformationHint
    written: Hint
    sources: list[str]
    step: Step | None = None
    transfer: Transfer | None = None
    driving_input: str | None = None
    partners: dict[str, list[str]] = field(default_factory=dict)
    joins: dict[str, Join] = field(default_factory=dict)
    shape: Shape = field(default_factory=Shape)
    hidden: bool = False
    # The `dirac:Name` that the workgraph gives each of its outputs.
    names: dict[str, str] = field(default_factory=dict)

    @property
    def partner_sources(self) -> list[str]:
        return [source for sources in self.partners.values() for source in sources]

    @property
    def takes(self) -> list[str]:
        return self.sources + self.partner_sources

    @property
    def removes(self) -> bool:
        return self.transfer is not None and self.transfer.operation == "remove"


class Graph:
    def __init__(
        self,
        document: Document,
        workgraph: WorkgraphHint,
        hints: dict[str, TransformationHint],
        sheets: dict[str, str],
        diagnostics: Diagnostics,
    ) -> None:
        """`sheets` has the list that each fed input reads a column of, if it does."""
        self._document = document
        self._hints = hints
        self._sheets = sheets
        # The steps that are wired, and those that wait for the shapes of their sources.
        self._wired: dict[str, Node] = {}
        self._wiring: set[str] = set()
        self._diagnostics = diagnostics
        self._streams = {f"{s.name}/{out}" for s in document.steps.values() for out in s.outputs}
        self._fed_inputs = {name for name, input_ in document.inputs.items() if input_.feeder}
        self.used: set[str] = set()
        self.nodes = {name: self._node(name) for name in document.steps}
        self.outputs = {name: self._deliver(name, link) for name, link in document.outputs.items()}
        self.delivered = {source for sources in self.outputs.values() for source in sources}
        for index, data in enumerate(workgraph.data_management):
            self._add_data(data, index)
        if not self.nodes:
            message = "a workgraph needs `steps`, or `data_management`."
            diagnostics.error("bad-value", message, document.workflow.place)
        if workgraph.target:
            place = locate(document.hint.value, ["target", "output"], document.hint.place)
            self._expect(workgraph.target.output, set(self.outputs), place)
        for node in self.nodes.values():
            for name in node.hint.after:
                self._expect(
                    name, set(self.nodes), locate(node.written.value, ["after"], node.place)
                )

    def _expect(self, name: str, known: set[str], place: Place) -> bool:
        if name not in known:
            self._diagnostics.error(
                "unknown-source", f"nothing is named '{name}'. {suggest(name, known)}", place
            )
        return name in known

    def _known(self, link: Link, field: str, candidates: set[str]) -> list[str]:
        if "pickValue" in link.node:
            message = (
                "`pickValue` has no meaning for a stream of files. Use it inside a `run` body."
            )
            self._diagnostics.error("unsupported", message, link.node.places["pickValue"])
        self.used.update(link.sources)
        place = link.node.places.get(field, link.node.place)
        return [
            source
            for source in dict.fromkeys(link.sources)
            if self._expect(source, candidates, place)
        ]

    def _step(self, step: Step, hint: TransformationHint) -> Node:
        for word, instead in (
            ("scatter", "The packer divides the work"),
            ("when", "Every parcel runs"),
        ):
            if word in step.node:
                self._diagnostics.error(
                    word,
                    f"`{word}` does not apply to a workgraph's own step. {instead}; "
                    f"to use `{word}` within a job, move it into a workflow under `run`.",
                    step.node.places[word],
                )
        fed = {}
        for name, link in step.inputs.items():
            sources = self._known(link, "source", self._streams | self._document.inputs.keys())
            if flowing := [s for s in sources if s in self._streams or s in self._fed_inputs]:
                fed[name] = flowing
                if len(sources) > 1 and (
                    flowing != sources or (hint.union and not self._streams.issuperset(sources))
                ):
                    message = f"'{name}' cannot merge these. Give each of them an input of its own."
                    self._diagnostics.error("unsupported", message, link.node.place)
                    fed[name] = flowing[:1]
        written = step.hint or Hint(None, step.node.place)
        shapes = {source: self._shape(source) for sources in fed.values() for source in sources}
        wiring = Wirer(step.name, hint, written, fed, shapes, self._diagnostics).wiring()
        return Node(
            step.name,
            step.node.place,
            hint,
            written,
            wiring.sources,
            step,
            driving_input=wiring.driving_input,
            partners=wiring.partners,
            joins=wiring.joins,
            shape=wiring.shape,
        )

    def _node(self, name: str) -> Node:
        if name not in self._wired:
            self._wiring.add(name)
            self._wired[name] = self._step(self._document.steps[name], self._hints[name])
            self._wiring.remove(name)
        return self._wired[name]

    def _shape(self, source: str) -> Shape:
        if source in self._fed_inputs:
            return Shape(frozenset([self._sheets.get(source, source)]))
        # A cycle is reported with the rest of the topology.
        step = source.partition("/")[0]
        return Shape(frozenset([source])) if step in self._wiring else self._node(step).shape

    def _deliver(self, name: str, link: Link) -> list[str]:
        if not link.sources:
            message = f"output '{name}' needs an `outputSource`. {suggest(name, self._streams)}"
            self._diagnostics.error("unknown-source", message, link.node.place)
        sources = self._known(link, "outputSource", self._streams)
        for key, place in link.node.places.items():
            if dirac_name(key, self._document.root) == "Name":
                self._name(name, sources, link.node[key], place)
        return sources

    def _name(self, output: str, sources: list[str], template: object, place: Place) -> None:
        if not (isinstance(template, str) and is_template(template)):
            message = f"dirac:Name of '{output}' must be like '{{sample}}/{{basename}}'."
            self._diagnostics.error("bad-value", message, place)
            return
        for step, _, name in (source.partition("/") for source in sources):
            if self.nodes[step].names.setdefault(name, template) != template:
                message = f"'{step}/{name}' is delivered under two names. Give it the same in both outputs."
                self._diagnostics.error("bad-value", message, place)

    def _add_data(self, data: DataManagement, index: int) -> None:
        top = self._document.hint
        place = locate(top.value, ["data_management", index], top.place)
        listed = top.value.get("data_management") if isinstance(top.value, Map) else None
        written = Hint(listed[index] if listed else None, place)
        name = data.id or f"{data.operation}-{data.files.replace('/', '-')}"
        if name in self.nodes or not usable_name(name):
            self._diagnostics.error(
                "bad-value", f"'{name}' is taken, or is no plain name. Give it another `id`.", place
            )
            return
        candidates = self._streams | self._fed_inputs | self.outputs.keys()
        known = self._expect(data.files, candidates, locate(written.value, ["files"], place))
        sources = self.outputs.get(data.files, [data.files]) if known else []
        self.used.update(sources)
        hint = TransformationHint(
            packer=data.packer,
            after=data.after,
            initial_state=data.initial_state,
            actions=data.actions,
        )
        self.nodes[name] = Node(
            name, place, hint, written, sources, transfer=self._transfer(data, sources, place)
        )

    def _transfer(self, data: DataManagement, sources: list[str], place: Place) -> Transfer:
        removal = data.operation == "remove"
        wanted, other = ("storage", "destination") if removal else ("destination", "storage")
        storages = getattr(data, wanted)
        storages = [storages] if isinstance(storages, str) else storages
        shared_out = bool(data.packer and "destinations" in data.packer.args)
        if getattr(data, other) or not (storages or removal or shared_out):
            self._diagnostics.error(
                "bad-value", f"`{data.operation}` takes `{wanted}`, and no `{other}`.", place
            )
        precious = not (self._fed_inputs | self.delivered).isdisjoint(sources)
        if removal and precious and not (storages or data.allow_last_replica):
            self._diagnostics.error(
                "last-replica",
                f"this would remove every replica of '{data.files}', which is not an intermediate. "
                "Name a `storage`, or if that is meant, add `allow_last_replica: true`.",
                place,
            )
        return Transfer(
            operation=data.operation,
            storages=storages,
            last_replica=data.allow_last_replica or not precious,
        )
