"""What a step's fed sources mean together: which feeds it, which pair with that, and which it shares.

Two sources pair if they have one *shape*: the same fed input above them, and the same groupings between.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Hint
from tsworkers.compiler.parsing import locate
from tsworkers.model.definition import Join
from tsworkers.model.errors import suggest
from tsworkers.model.hints import Plugin, TransformationHint
from tsworkers.plugins import registry


@dataclass(frozen=True)
class Shape:
    # The fed inputs, or their sheets, that are above it.
    roots: frozenset[str] = frozenset()
    # How its files were grouped or united on the way.
    path: tuple[str, ...] = ()
    # Whether it is made in one go, so that a consumer can take it as a constant.
    single: bool = False


@dataclass
class Wiring:
    driving_input: str | None = None
    sources: list[str] = field(default_factory=list)
    partners: dict[str, list[str]] = field(default_factory=dict)
    joins: dict[str, Join] = field(default_factory=dict)
    # That of the step's outputs.
    shape: Shape = Shape(single=True)


def packs_singly(packer: Plugin) -> bool:
    return packer.name == "PerInput" or registry.attribute("packer", packer, "max_inputs") == 1


class Wirer:
    """Wires one step. `fed` has each input's sources, and `shapes` has theirs."""

    def __init__(
        self,
        step: str,
        hint: TransformationHint,
        written: Hint,
        fed: Mapping[str, list[str]],
        shapes: Mapping[str, Shape],
        diagnostics: Diagnostics,
    ) -> None:
        self._step, self._hint, self._written = step, hint, written
        self._fed = fed
        self._shapes = shapes
        self._diagnostics = diagnostics
        packer = hint.packer
        joined = (packer.args.get("partner_input") if packer else None) or []
        self._by_packer = list(map(str, joined if isinstance(joined, list) else [joined]))
        self._keys = (packer and registry.attribute("packer", packer, "group_keys")) or []
        self._whole = (
            packer is not None and registry.attribute("packer", packer, "divisible") is False
        )
        self._singly = not packer or packs_singly(packer)

    def wiring(self) -> Wiring:
        driving = self._driving_input()
        wiring = Wiring(driving)
        if driving:
            wiring.sources = self._parts(driving)[0]
        for name in self._fed:
            parts = [self._fed[name]] if name in self._by_packer else self._parts(name)
            for position, sources in enumerate(parts):
                part = f"{name}#{position}" if position else name
                if part != driving:
                    wiring.partners[part] = sources
                if part != driving and name not in self._by_packer:
                    wiring.joins[part] = self._join(wiring.sources, sources, name)
        if driving:
            wiring.shape = self._shape_after(self._shape(wiring.sources))
        return wiring

    def _driving_input(self) -> str | None:
        named, fed = self._hint.driving_input, list(self._fed)
        streaming = [
            name for name in fed if not all(self._shapes[s].single for s in self._fed[name])
        ]
        if named is not None and named not in fed:
            message = (
                f"nothing feeds '{named}', so it cannot drive '{self._step}'. {suggest(named, fed)}"
            )
            self._error("driving-input", message, "driving_input")
        elif named is None and self._by_packer and len(fed) > 1:
            self._ambiguous(f"its packer joins its fed inputs ({', '.join(fed)})")
        elif self._by_packer and not set(self._by_packer) <= set(fed) - {
            named or fed[0] if fed else ""
        }:
            others = ", ".join(name for name in fed if name != (named or fed[0])) or "it has none"
            message = (
                f"the packer's `partner_input` must name the other fed inputs of '{self._step}' "
                f"({others}), as ByPartner and AncestorLookup do."
            )
            self._error("partner-input", message, "packer")
        elif named is None and not streaming and len(fed) > 1 and not self._whole:
            # With no fed input above it, it runs once, and all its sources are constants.
            if not any(self._shapes[s].roots for sources in self._fed.values() for s in sources):
                return None
            if len({self._shape(sources) for sources in self._fed.values()}) > 1:
                self._ambiguous(f"its inputs ({', '.join(fed)}) are each made in one go")
        return named if named in fed else next(iter(streaming or fed), None)

    def _parts(self, name: str) -> list[list[str]]:
        """An input's sources are one union, or else each is a part of its value."""
        sources = self._fed[name]
        shapes = [self._shapes[source] for source in sources]
        related = any(
            one.roots & other.roots for at, one in enumerate(shapes) for other in shapes[:at]
        )
        of_one_job = len({source.partition("/")[0] for source in sources}) == 1
        # A fed input is read by a feeder of its own, so it cannot be part of a union.
        apart = related or of_one_job or any("/" not in source for source in sources)
        return (
            [sources]
            if self._hint.union or not apart or len(sources) == 1
            else [[source] for source in sources]
        )

    def _join(self, driving: list[str], sources: list[str], name: str) -> Join:
        ours, theirs = self._shape(driving), self._shape(sources)
        of_one_job = (
            len({s.partition("/")[0] for s in (*driving, *sources)}) == 1 and "/" in sources[0]
        )
        if self._whole and not self._keys:
            return Join.SHARED
        if driving and len(sources) == len(driving) == 1 and of_one_job:
            return Join.PAIR
        if all(self._shapes[source].single for source in sources):
            return Join.SHARED
        if ours == theirs:
            return Join.PAIR
        if self._whole:
            return Join.KEYED
        if self._hint.driving_input is None or len(self._fed[name]) > 1:
            why = (
                "were grouped in different ways"
                if ours.roots & theirs.roots
                else "share no fed input"
            )
            self._ambiguous(f"its sources {', '.join(driving)} and {', '.join(sources)} {why}")
        else:
            message = (
                f"nothing says which file of '{name}' goes with which input of '{self._step}'. Name it "
                "as the packer's `partner_input`, as ByPartner and AncestorLookup allow."
            )
            self._error("partner-input", message, "packer")
        return Join.PAIR

    def _shape(self, sources: list[str]) -> Shape:
        shapes = [self._shapes[source] for source in sources]
        if len(shapes) == 1:
            return shapes[0]
        roots = frozenset().union(*(shape.roots for shape in shapes))
        return Shape(roots, (f"united in {self._step}",), all(shape.single for shape in shapes))

    def _shape_after(self, shape: Shape) -> Shape:
        if self._whole and not self._keys:
            return Shape(shape.roots, (f"all in {self._step}",), single=True)
        if self._singly:
            return shape
        # Groups by key are the same wherever they are made. Others depend on when their inputs came.
        grouping = f"by {sorted(self._keys)}" if self._whole else f"grouped in {self._step}"
        return Shape(shape.roots, (*shape.path, grouping), shape.single)

    def _ambiguous(self, why: str) -> None:
        message = (
            f"it is not evident which files go together in step '{self._step}': {why}. Name the input "
            "that is its pool with `driving_input`, and the others as its packer's `partner_input`; "
            "or to pool the sources of one input, add `union: true`."
        )
        self._diagnostics.error("ambiguous-driving-input", message, self._written.place)

    def _error(self, rule: str, message: str, field_: str) -> None:
        place = locate(self._written.value, [field_], self._written.place)
        self._diagnostics.error(rule, message, place)
