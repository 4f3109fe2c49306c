"""The catalogue entries of a batch's outputs: their numbers, metadata, names and parents."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import PurePosixPath

from tsworkers.db import catalogue, streams
from tsworkers.engine.work import Batch
from tsworkers.model.cells import count_in
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.jobs import OutputFile
from tsworkers.model.naming import from_template, numbered, renamed_with


@dataclass(frozen=True)
class Product:
    """The outputs of one Done parcel, and the inputs that they were made from."""

    parcel_id: int
    storage: str
    directory: str
    outputs: Sequence[OutputFile]
    parents: Sequence[str | None]
    # Of the inputs that it processed, without their masks.
    descriptors: Sequence[Json]
    # Whether those were whole inputs, and not portions.
    whole: bool


def register_outputs(
    batch: Batch, transformation: Transformation, products: Sequence[Product]
) -> None:
    parents = catalogue.ids_by_lfn(
        batch.db, (lfn for product in products for lfn in product.parents)
    )
    by_stream: dict[str, list[tuple[Product, OutputFile, Json, list[int]]]] = defaultdict(list)
    for product in products:
        inherited = _shared(product.descriptors)
        parent_ids = list({parents[lfn] for lfn in product.parents if lfn in parents})
        events, made = _events(product), Counter(output.output for output in product.outputs)
        for output in product.outputs:
            # Of several files, nobody knows which has how many.
            counted = inherited | events if made[output.output] == 1 else inherited
            by_stream[output.output].append((product, output, counted, parent_ids))
    by_storage: dict[str | None, list[Json]] = defaultdict(list)
    for name, outputs in by_stream.items():
        stream_id, first = streams.allocate(batch.db, transformation.id, name, len(outputs))
        own = transformation.definition.metadata.get(name, {}) | {
            "workgraph": transformation.workgraph.id,
            "step": transformation.name,
            "output": name,
        }
        rows = []
        for number, (product, output, inherited, parent_ids) in enumerate(outputs, first):
            for file in (output, *output.secondary):
                row = {
                    "lfn": f"{product.directory}/{file.path}",
                    "size": file.size,
                    "checksum": file.checksum,
                    "stamp": file.stamp,
                    "executable": file.executable,
                    "metadata": inherited | own,
                    "descriptor": inherited if file is output else None,
                    "parents": parent_ids,
                    "stream_id": stream_id,
                    "number": number,
                    "parcel_id": product.parcel_id,
                }
                rows.append(row)
                by_storage[None if transformation.workgraph.simulated else product.storage].append(
                    row
                )
        if template := transformation.definition.names.get(name):
            _name(batch, stream_id, template, rows)
    for storage, files in by_storage.items():
        catalogue.register_outputs(batch.db, storage, files)


def _shared(descriptors: Sequence[Json]) -> Json:
    """Return the descriptor values that all the inputs share, which their outputs inherit.

    The event count is never inherited, even if every input has the same one.
    """
    first, *others = descriptors
    return {
        key: value
        for key, value in first.items()
        if key != "events" and all(key in other and other[key] == value for other in others)
    }


def _events(product: Product) -> Json:
    counts = [count_in(descriptor.get("events")) for descriptor in product.descriptors]
    return {"events": sum(filter(None, counts))} if product.whole and None not in counts else {}


def _name(batch: Batch, stream_id: int, template: str, rows: Sequence[Json]) -> None:
    """Give each output file its delivered name. If that is taken, the file's number is added.

    Secondary files take their primary's name, and with it its number.
    """
    families = [list(family) for _, family in groupby(rows, itemgetter("number"))]
    choices = [_names(template, family) for family in families]
    asked = (name for choice in choices for names in choice for name in names)
    taken = catalogue.names_taken(batch.db, stream_id, asked)
    for family, choice in zip(families, choices, strict=True):
        free = (n for n in choice if taken.isdisjoint(n) and len(set(n)) == len(n))
        last_resort = [
            numbered(name, f"{row['checksum'][-12:]}-{len(taken) + at}")
            for at, (row, name) in enumerate(zip(family, choice[1], strict=True))
        ]
        for row, name in zip(family, next(free, last_resort), strict=True):
            row["name"] = name
            taken.add(name)


def _names(template: str, family: Sequence[Json]) -> tuple[list[str], list[str]]:
    """Return the preferred names of a file and its secondary files, and the numbered alternatives."""
    primary, *secondary = (PurePosixPath(row["lfn"]).name for row in family)
    named = partial(from_template, template, values=family[0]["metadata"])
    wanted = [named(primary)]
    wanted += (renamed_with(name, primary, wanted[0]) or named(name) for name in secondary)
    return wanted, [numbered(name, f"{family[0]['number']:06d}") for name in wanted]
