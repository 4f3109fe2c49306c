"""Checking that a step can reduce: its tool's output must do as its own input."""

from collections.abc import Iterator, Mapping

from tsworkers.compiler.graph import Node
from tsworkers.compiler.interface import takes
from tsworkers.cwl.load import LoadedProcess, Parameter
from tsworkers.model.definition import parameter_of


def faults(
    node: Node, process: LoadedProcess, outputs: list[str], nodes: Mapping[str, Node]
) -> Iterator[str]:
    for name, sources in node.partners.items():
        makers = (nodes.get(s.partition("/")[0]) if "/" in s else None for s in sources)
        if parameter_of(name) == node.driving_input:
            yield f"'{node.driving_input}' has several sources. To pool them, add `union: true`"
        elif not all(maker and maker.shape.single for maker in makers):
            yield f"'{name}' is fed too, and each of its files would be given to several jobs"
    if len(outputs) != 1:
        yield f"its `out` has {len(outputs)} outputs, and must have just the one to reduce further"
        return
    fed, made = process.inputs.get(node.driving_input or ""), process.outputs.get(outputs[0])
    if fed and made and (why := _misfit(fed, made)):
        yield f"its output '{made.name}' cannot be its input '{fed.name}', which {why}"


def _misfit(fed: Parameter, made: Parameter) -> str | None:
    if not takes(fed, made.types):
        return f"takes {' or '.join(sorted(fed.types))}, not {' or '.join(sorted(made.types))}"
    supplied = _secondary(made)
    needed = {pattern for pattern, required in _secondary(fed).items() if required}
    # What an expression names is known only to a job.
    if not any("$" in p for p in (*needed, *supplied)) and (lacking := needed - supplied.keys()):
        return f"needs the secondary file '{min(lacking)}'"
    return None


def _secondary(parameter: Parameter) -> dict[str, bool]:
    """Each pattern, with whether an input must have that file."""
    declared = parameter.declaration.get("secondaryFiles") or []
    listed = declared if isinstance(declared, list) else [declared]
    return {each["pattern"]: each.get("required") in (True, None) for each in listed}
