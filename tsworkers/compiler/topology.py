"""Deriving from the graph which transformations feed each input, wait for others, or start paused."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from tsworkers.compiler import defaults
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Hint
from tsworkers.compiler.graph import Node
from tsworkers.compiler.parsing import Place
from tsworkers.model.definition import Join, Transfer, Wait, shared_stream
from tsworkers.model.hints import TransformationHint
from tsworkers.model.statuses import Pauser

_STATED = {"Active": None, "Stopped": Pauser.APPROVAL, "Paused": Pauser.DOCUMENT}
_LATENESS = [None, Pauser.APPROVAL, Pauser.DOCUMENT]
_IN_BULK = TransformationHint(packer=defaults.INDEX_PACKER)


class Topology:
    def __init__(
        self,
        nodes: Mapping[str, Node],
        inputs: Mapping[str, Place],
        follows: Mapping[str, str],
        diagnostics: Diagnostics,
    ) -> None:
        """`follows` has the fed inputs whose feeder reads another, as `Ancestors` does."""
        self.nodes = dict(nodes)
        self._follows = follows
        self._after = {name: self._awaited(node) for name, node in nodes.items()}
        self._direct = {
            name: self._makers(node.takes) + self._after[name] for name, node in nodes.items()
        }
        scouting = _above(self._direct, (name for name, node in nodes.items() if node.step))
        self.held = {
            name: _STATED[node.hint.initial_state or ("Active" if name in scouting else "Stopped")]
            for name, node in nodes.items()
        }
        self.evaluators: dict[str, str] = {}
        for name, place in inputs.items():
            self._choose_evaluator(name, place)
        self.producers = {name: self._producers(node) for name, node in self.nodes.items()}
        try:
            self.order = list(TopologicalSorter(self.producers).static_order())
        except CycleError as error:
            cycle = error.args[1]
            message = f"these wait for each other: {' -> '.join(cycle)}. Remove one of the links."
            diagnostics.error("cycle", message, self.nodes[cycle[0]].place)
            self.order = list(self.nodes)

    def streams(self, sources: Iterable[str]) -> list[str]:
        return [
            f"{self.evaluators[s]}/{shared_stream(s)}" if s in self.evaluators else s
            for s in sources
        ]

    def is_shared(self, workgraph_input: str) -> bool:
        uses = sum(node.takes.count(workgraph_input) for node in self.nodes.values())
        return uses > 1 or workgraph_input in self._follows.values()

    def waits(self, node: Node) -> list[Wait]:
        waits = []
        for other in (self.nodes[name] for name in self._after.get(node.name, ())):
            # A partner can be wanted by any later parcel, so only the other's end frees it.
            per_file = _overlap(node.sources, other.sources) and not _overlap(
                node.sources, other.partner_sources
            )
            partners = [
                name
                for name, sources in node.partners.items()
                if _overlap(sources, other.sources) and node.joins.get(name) in (None, Join.PAIR)
            ]
            waits.append(Wait(member=other.name, inputs=per_file, partners=partners))
        return waits

    def _makers(self, sources: Iterable[str]) -> list[str]:
        return [
            step
            for source in sources
            if "/" in source and (step := source.partition("/")[0]) in self.nodes
        ]

    def _awaited(self, node: Node) -> list[str]:
        """List the transformations that a node must wait for.

        A removal waits for all that read its files. No node need wait for the producers of its
        files.
        """
        takers = [
            o.name
            for o in self.nodes.values()
            if node.removes and not o.removes and _overlap(node.sources, o.takes)
        ]
        made_by = {name: self._makers(other.sources) for name, other in self.nodes.items()}
        upstream = _above(made_by, made_by[node.name]) - set(takers) if node.hint.after else set()
        direct = {name for name in upstream if _overlap(node.takes, self.nodes[name].sources)}
        named = [
            name for name in node.hint.after if name in self.nodes and name not in upstream - direct
        ]
        return list(dict.fromkeys(named + takers))

    def _choose_evaluator(self, name: str, place: Place) -> None:
        """Choose the transformation whose feeder evaluates an input: the consumer that runs first.

        An input that is only read on the side gets a transformation of its own.
        """
        takers = [node.name for node in self.nodes.values() if name in node.sources]
        takers.sort(key=lambda n: (_LATENESS.index(self.held[n]), len(_above(self._direct, [n]))))
        on_the_side = name in self._follows.values() or any(
            name in n.partner_sources for n in self.nodes.values()
        )
        if on_the_side and not (takers and self._runs_unhindered(takers[0])):
            takers = [f"{name}.index" if name in self.nodes else name]
            index = Transfer(operation="index")
            self.nodes[takers[0]] = Node(
                takers[0],
                place,
                _IN_BULK,
                Hint(None, place),
                [name],
                transfer=index,
                hidden=self._only_paired(name),
            )
            self.held[takers[0]], self._direct[takers[0]] = None, []
        if takers:
            self.evaluators[name] = takers[0]

    def _only_paired(self, workgraph_input: str) -> bool:
        joins = [
            node.joins.get(name)
            for node in self.nodes.values()
            for name, sources in node.partners.items()
            if workgraph_input in sources
        ]
        return bool(joins) and None not in joins

    def _runs_unhindered(self, name: str) -> bool:
        return not (self.held[name] or self._direct[name] or self.nodes[name].partners)

    def _producers(self, node: Node) -> dict[str, bool]:
        followed = [
            self._follows[s]
            for s in node.sources
            if s in self._follows and self.evaluators[s] == node.name
        ]
        feeding = self._makers(self.streams(node.sources + followed))
        waiting = self._makers(self.streams(node.partner_sources)) + self._after.get(node.name, [])
        producers = dict.fromkeys(feeding, False) | dict.fromkeys(waiting, True)
        # Evaluating one's own input is no dependency; being named by one's own links is a cycle.
        if node.name not in self._direct[node.name]:
            producers.pop(node.name, None)
        return producers


def _overlap(some: Iterable[str], others: Iterable[str]) -> bool:
    return not set(some).isdisjoint(others)


def _above(producers: Mapping[str, Collection[str]], names: Iterable[str]) -> set[str]:
    """Return these names, and those of everything upstream of them."""
    found, pending = set[str](), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += producers[name]
    return found
