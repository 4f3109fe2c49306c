"""Collecting a document's problems, each with its file and line."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from tsworkers.compiler.parsing import Map, Place, locate
from tsworkers.model.errors import Problem, suggest

Model = TypeVar("Model", bound=BaseModel)


class Diagnostics:
    def __init__(self, *, submitting: bool) -> None:
        self.submitting = submitting
        self._problems: dict[str, Problem] = {}

    @property
    def problems(self) -> list[Problem]:
        return sorted(self._problems.values(), key=lambda problem: (problem.file, problem.line))

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self._problems.values())

    def error(self, rule: str, message: str, place: Place) -> None:
        self._add(Problem(rule=rule, message=message, file=place.file, line=place.line))

    def warning(self, rule: str, message: str, place: Place) -> None:
        self._add(
            Problem(
                rule=rule, severity="warning", message=message, file=place.file, line=place.line
            )
        )

    def error_on_submission(self, rule: str, message: str, place: Place) -> None:
        """Report an error when submitting, but only a warning when validating.

        Use it for what depends on the installation, or on values that can be supplied later.
        """
        (self.error if self.submitting else self.warning)(rule, message, place)

    def unknown_fields(self, node: Map, known: Iterable[str], of: str) -> None:
        """Report the fields that are not `known`, except prefixed ones, which CWL allows anywhere."""
        for key in node.keys() - known:
            if ":" not in key:
                message = f"{of} has no field '{key}'. {suggest(key, known)}"
                self.error("unknown-field", message, node.places[key])

    def validate(self, model: type[Model], node: object, place: Place, of: str) -> Model | None:
        try:
            return model.model_validate(node)
        except ValidationError as error:
            self.report(error, model, node, place, of, ("unknown-field", "bad-value"))
            return None

    def report(
        self,
        error: ValidationError,
        model: type[BaseModel],
        node: object,
        place: Place,
        of: str,
        rules: tuple[str, str],
    ) -> None:
        """Report a validation error. `rules` names the rule for an unknown field, and for other faults."""
        for fault in error.errors():
            path = fault["loc"]
            where, name = locate(node, path, place), ".".join(map(str, path))
            if fault["type"] == "extra_forbidden":
                hint = suggest(path[-1], _fields_at(model, path[:-1]))
                self.error(rules[0], f"{of} has no '{name}'. {hint}", where)
            elif fault["type"] == "missing":
                self.error(rules[1], f"{of} needs '{name}'. Add it.", where)
            elif fault["type"] == "model_type":
                example = ", ".join(f"{key}: ..." for key in _fields_at(model, path)[:2])
                self.error(
                    rules[1], f"{of}: {name or 'it'} must be a map, like {{{example}}}.", where
                )
            else:
                said = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
                self.error(rules[1], f"{of}: {name} {said}.".replace("  ", " "), where)

    def _add(self, problem: Problem) -> None:
        self._problems.setdefault(str(problem), problem)


def _fields_at(model: type[BaseModel], path: Sequence[int | str]) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for position, key in enumerate(path):
        if key in fields and (inner := _model_in(fields[str(key)].annotation)):
            return _fields_at(inner, path[position + 1 :])
    return list(fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
