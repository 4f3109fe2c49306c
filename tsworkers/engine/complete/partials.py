"""What a reducing step does with its jobs' outputs: all but a group's last go back into its pool."""

from collections.abc import Sequence
from dataclasses import replace

from tsworkers.engine import transitions
from tsworkers.engine.changes.input_rows import input_row
from tsworkers.engine.complete.outputs import Product, register_outputs
from tsworkers.engine.work import Batch
from tsworkers.model.definition import LEVEL_KEY, PARTIALS
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Outcome
from tsworkers.model.statuses import InputStatus


def fault(transformation: Transformation, outcome: Outcome) -> str | None:
    """With no file, a job's inputs would be lost. With several, the tree might never end."""
    definition, count = transformation.definition, len(outcome.outputs)
    if not definition.reduces or count == 1:
        return None
    return (
        f"the job made {count} files for '{definition.outputs[0]}', "
        f"but {definition.packer.name} needs exactly one"
    )


def pool(
    batch: Batch, transformation: Transformation, results: Sequence[tuple[Product, int]]
) -> None:
    """Register partial results, each given with its level, and make each one an input."""
    products = [
        replace(product, outputs=[product.outputs[0].model_copy(update={"output": PARTIALS})])
        for product, _ in results
    ]
    register_outputs(batch, transformation, products)
    rows = [_row(product, level) for product, level in results]
    transitions.add_inputs(batch, transformation, InputStatus.UNASSIGNED, rows)


def _row(product: Product, level: int) -> Json:
    file, descriptor = product.outputs[0], product.descriptor | {LEVEL_KEY: level}
    row = input_row(f"{product.directory}/{file.path}", file.size, descriptor, product.place)
    # Its events are already counted, with the inputs that it was made from.
    return row | {"events": 0, "mask": [LEVEL_KEY]}
