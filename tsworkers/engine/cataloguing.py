"""The catalogue entries of a batch's outputs: their numbers, metadata, names and parents."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from tsworkers.db import catalogue, streams
from tsworkers.engine.work import Batch
from tsworkers.model.entities import Member
from tsworkers.model.identity import Json
from tsworkers.model.jobs import OutputFile
from tsworkers.model.naming import from_template, numbered


@dataclass(frozen=True)
class Product:
    """What one Done parcel made, and from what."""

    parcel_id: int
    storage: str
    directory: str
    outputs: Sequence[OutputFile]
    parents: Sequence[str | None]
    # Of the inputs that it processed, without their masks.
    descriptors: Sequence[Json]


def register_outputs(batch: Batch, member: Member, products: Sequence[Product]) -> None:
    parents = catalogue.ids_by_lfn(
        batch.db, (lfn for product in products for lfn in product.parents)
    )
    by_stream: dict[str, list[tuple[Product, OutputFile, Json, list[int]]]] = defaultdict(list)
    for product in products:
        inherited = _shared(product.descriptors)
        parent_ids = list({parents[lfn] for lfn in product.parents if lfn in parents})
        for output in product.outputs:
            by_stream[output.output].append((product, output, inherited, parent_ids))
    by_storage: dict[str | None, list[Json]] = defaultdict(list)
    for name, outputs in by_stream.items():
        stream_id, first = streams.allocate(batch.db, member.id, name, len(outputs))
        own = member.definition.metadata.get(name, {}) | {
            "workgraph": member.workgraph.id,
            "step": member.name,
            "output": name,
        }
        rows = []
        for number, (product, output, inherited, parent_ids) in enumerate(outputs, first):
            for file in (output, *output.secondary):
                row = {
                    "lfn": f"{product.directory}/{file.path}",
                    "size": file.size,
                    "checksum": file.checksum,
                    "metadata": inherited | own,
                    "descriptor": inherited if file is output else None,
                    "parents": parent_ids,
                    "stream_id": stream_id,
                    "number": number,
                    "parcel_id": product.parcel_id,
                }
                rows.append(row)
                by_storage[None if member.workgraph.simulated else product.storage].append(row)
        if template := member.definition.names.get(name):
            _name(batch, stream_id, template, rows)
    for storage, files in by_storage.items():
        catalogue.register_outputs(batch.db, storage, files)


def _shared(descriptors: Sequence[Json]) -> Json:
    first, *others = descriptors
    return {k: v for k, v in first.items() if all(k in other and other[k] == v for other in others)}


def _name(batch: Batch, stream_id: int, template: str, rows: Sequence[Json]) -> None:
    """The first file to ask for a name keeps it; a later one gets its number too."""
    wanted = [
        from_template(template, PurePosixPath(row["lfn"]).name, row["metadata"]) for row in rows
    ]
    numbers = [
        numbered(name, f"{row['number']:06d}") for name, row in zip(wanted, rows, strict=True)
    ]
    taken = catalogue.names_taken(batch.db, stream_id, wanted + numbers)
    for row, *choices in zip(rows, wanted, numbers, strict=True):
        last_resort = numbered(
            choices[0], f"{row['number']:06d}-{row['checksum'][-12:]}-{len(taken)}"
        )
        row["name"] = next((name for name in choices if name not in taken), last_resort)
        taken.add(row["name"])
