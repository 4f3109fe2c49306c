"""The graph of a document's transformations and their sources, and the checks on it."""

from dataclasses import dataclass, field

from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Hint, Link, Step, usable_name
from tsworkers.compiler.parsing import Map, Place, locate
from tsworkers.model.definition import Transfer
from tsworkers.model.errors import suggest
from tsworkers.model.hints import DataManagement, TransformationHint, WorkgraphHint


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
        diagnostics: Diagnostics,
    ) -> None:
        self._document = document
        self._diagnostics = diagnostics
        self._streams = {f"{s.name}/{out}" for s in document.steps.values() for out in s.outputs}
        self._fed_inputs = {name for name, input_ in document.inputs.items() if input_.feeder}
        self.used: set[str] = set()
        self.nodes = {s.name: self._step(s, hints[s.name]) for s in document.steps.values()}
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
                fed[name] = sources
                if len(sources) > 1 and not self._streams.issuperset(sources):
                    message = f"'{name}' can merge only step outputs. Give each input its own step."
                    self._diagnostics.error("unsupported", message, link.node.place)
                    fed[name] = flowing[:1]
        written = step.hint or Hint(None, step.node.place)
        driving_input = self._driving_input(step.name, written, hint, list(fed))
        sources = fed.pop(driving_input or "", [])
        return Node(
            step.name, step.node.place, hint, written, sources, step, None, driving_input, fed
        )

    def _driving_input(
        self, step: str, written: Hint, hint: TransformationHint, fed: list[str]
    ) -> str | None:
        named = hint.driving_input
        if named is not None and named not in fed:
            self._diagnostics.error(
                "driving-input",
                f"nothing feeds '{named}', so it cannot drive '{step}'. {suggest(named, fed)}",
                locate(written.value, ["driving_input"], written.place),
            )
        elif named is None and len(fed) > 1:
            self._diagnostics.error(
                "ambiguous-driving-input",
                f"step '{step}' has several fed inputs ({', '.join(fed)}). "
                "Name the one that is its pool with `driving_input`.",
                written.place,
            )
        else:
            joined = (hint.packer.args.get("partner_input") if hint.packer else None) or []
            others = [name for name in fed if named not in (None, name)]
            if sorted(others) != sorted(map(str, joined if isinstance(joined, list) else [joined])):
                self._diagnostics.error(
                    "partner-input",
                    f"the packer's `partner_input` must name the other fed inputs of '{step}' "
                    f"({', '.join(others) or 'it has none'}), as ByPartner and AncestorLookup do.",
                    locate(written.value, ["packer"], written.place),
                )
        return named if named in fed else next(iter(fed), None)

    def _deliver(self, name: str, link: Link) -> list[str]:
        if not link.sources:
            message = f"output '{name}' needs an `outputSource`. {suggest(name, self._streams)}"
            self._diagnostics.error("unknown-source", message, link.node.place)
        return self._known(link, "outputSource", self._streams)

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
