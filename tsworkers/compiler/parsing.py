"""YAML or JSON as plain values that remember their lines, within the stated limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from tsworkers.model import limits
from tsworkers.model.identity import storable

_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True)
class Place:
    file: str
    line: int = 1


class Map(dict[str, Any]):
    def __init__(self, place: Place) -> None:
        self.place = place
        self.places: dict[Any, Place] = {}

    def put(self, key: str, value: object, place: Place) -> None:
        self[key], self.places[key] = value, place


class Seq(list[Any]):
    def __init__(self, place: Place) -> None:
        self.place = place
        self.places: dict[Any, Place] = {}


class Unreadable(Exception):
    def __init__(self, rule: str, message: str, place: Place) -> None:
        super().__init__(message)
        self.rule = rule
        self.place = place


def placed(value: Any, place: Place) -> Any:
    """A copy of a generated value that looks as if all of it had been written at one place."""
    if isinstance(value, list):
        items = Seq(place)
        items.extend(placed(item, place) for item in value)
        items.places = dict.fromkeys(range(len(items)), place)
        return items
    if not isinstance(value, dict):
        return value
    entries = Map(place)
    for key, item in value.items():
        entries.put(key, placed(item, place), place)
    return entries


def locate(node: object, path: Sequence[object], fallback: Place) -> Place:
    """Return the file and line of the deepest part of `path` that exists in the document."""
    for key in path:
        if not isinstance(node, Map | Seq) or key not in node.places:
            break
        fallback, node = node.places[key], node[key]  # type: ignore[call-overload, index]
    return fallback


def parse(content: bytes, file: str) -> Any:
    if len(content) > limits.DOCUMENT_BYTES:
        message = f"the file is larger than {limits.DOCUMENT_BYTES} bytes. Split it with `run:`."
        raise Unreadable("too-large", message, Place(file))
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = limits.DOCUMENT_DEPTH
    try:
        root = yaml.compose(content.decode("utf-8-sig"))
        return None if root is None else _Converter(yaml, file).convert(root, 0)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Unreadable(
            "syntax", "the file is not UTF-8. Save it as UTF-8.", Place(file, line)
        ) from None
    except (YAMLError, ValueError) as error:
        raise _syntax_error(error, file) from None


def _syntax_error(error: Exception, file: str) -> Unreadable:
    mark = getattr(error, "problem_mark", None)
    place = Place(file, mark.line + 1 if mark else 1)
    if type(error).__name__ == "MaxDepthExceededError":
        return _too_deep(place)
    said = ", ".join(filter(None, (getattr(error, part, None) for part in ("context", "problem"))))
    remedy = "Check the indentation (spaces, never tabs), brackets and quotes near this line."
    return Unreadable(
        "syntax", f"not valid YAML: {said or str(error).splitlines()[0]}. {remedy}", place
    )


def _too_deep(place: Place) -> Unreadable:
    return Unreadable(
        "too-large", f"nested more than {limits.DOCUMENT_DEPTH} deep. Flatten it.", place
    )


class _Converter:
    """Converts YAML nodes to values. It expands aliases itself, to stop if they grow too large."""

    def __init__(self, yaml: YAML, file: str) -> None:
        self._yaml = yaml
        self._file = file
        self._budget = limits.DOCUMENT_NODES

    def convert(self, node: Node, depth: int) -> Any:
        self._budget -= 1 + (len(node.value) // 64 if isinstance(node, ScalarNode) else 0)
        if self._budget < 0:
            message = f"more than {limits.DOCUMENT_NODES} values with aliases expanded. Use fewer."
            raise Unreadable("too-large", message, self._place(node))
        if depth > limits.DOCUMENT_DEPTH:
            raise _too_deep(self._place(node))
        if isinstance(node, MappingNode):
            return self._map(node, depth)
        if isinstance(node, SequenceNode):
            items = Seq(self._place(node))
            for index, item in enumerate(node.value):
                items.append(self.convert(item, depth + 1))
                items.places[index] = self._place(item)
            return items
        return self._scalar(node)

    def _scalar(self, node: Node) -> object:
        # JSON has no dates, so one stays the text that was typed.
        if str(node.tag).removeprefix(_TAG) not in ("int", "float", "bool", "null"):
            # JSON writes a character beyond 16 bits as a pair of escapes.
            text = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            if storable(text, len(text)) != text:
                raise Unreadable(
                    "syntax", f"{text[:40]!a} holds a forbidden character.", self._place(node)
                )
            return text
        value = self._yaml.constructor.construct_object(node)
        if isinstance(value, float) and not math.isfinite(value):
            raise Unreadable("syntax", f"{node.value} is not a finite number.", self._place(node))
        return value

    def _map(self, node: MappingNode, depth: int) -> Map:
        entries, merged = Map(self._place(node)), []
        for key, value in node.value:
            place = self._place(key)
            if not isinstance(key, ScalarNode):
                raise Unreadable("syntax", "a key must be plain text. Quote it.", place)
            converted = self.convert(value, depth + 1)
            if key.tag == _TAG + "merge":
                merged += converted if isinstance(converted, Seq) else [converted]
            elif key.value in entries:
                first = entries.places[key.value].line
                raise Unreadable(
                    "syntax", f"'{key.value}' is also on line {first}. Keep one.", place
                )
            else:
                entries.put(storable(key.value), converted, place)
        for other in merged:
            if not isinstance(other, Map):
                raise Unreadable("syntax", "`<<` can only merge maps.", entries.place)
            for name in other:
                if name not in entries:
                    entries.put(name, other[name], other.places[name])
        return entries

    def _place(self, node: Node) -> Place:
        return Place(self._file, node.start_mark.line + 1)
