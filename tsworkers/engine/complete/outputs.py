"""The catalogue entries of a batch's outputs: their numbers, metadata, names and parents."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tsworkers.db import catalogue, streams
from tsworkers.engine.files.names import give_names
from tsworkers.engine.work import Batch
from tsworkers.model import places
from tsworkers.model.cells import count_in
from tsworkers.model.definition import PARTIALS
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import Json
from tsworkers.model.jobs import OutputFile


@dataclass(frozen=True)
class Product:
    """The outputs of one Done parcel, and the inputs that they were made from."""

    parcel_id: int
    storage: str
    directory: str
    outputs: Sequence[OutputFile]
    # That of its first input.
    place: str
    parents: Sequence[str | None]
    # Of the inputs that it processed, without their masks.
    descriptors: Sequence[Json]
    # Whether those were whole inputs, and not portions.
    whole: bool

    @property
    def descriptor(self) -> Json:
        """That of an output of which it has one file."""
        return _shared(self.descriptors) | _events(self)


def register_outputs(
    batch: Batch, transformation: Transformation, products: Sequence[Product]
) -> None:
    parents = catalogue.ids_by_lfn(
        batch.db, (lfn for product in products for lfn in product.parents)
    )
    by_stream: dict[str, list[tuple[Product, OutputFile, Json, list[int], str]]] = defaultdict(list)
    for product in products:
        inherited = _shared(product.descriptors)
        parent_ids = list({parents[lfn] for lfn in product.parents if lfn in parents})
        events, made = _events(product), Counter(output.output for output in product.outputs)
        seen = Counter[str]()
        for output in product.outputs:
            place = places.of_part(product.place, seen[output.output], made[output.output])
            seen[output.output] += 1
            # Of several files, nobody knows which has how many.
            counted = inherited | events if made[output.output] == 1 else inherited
            by_stream[output.output].append((product, output, counted, parent_ids, place))
    by_storage: dict[str | None, list[Json]] = defaultdict(list)
    for name, outputs in by_stream.items():
        stream_id, first = streams.allocate(batch.db, transformation.id, name, len(outputs))
        rows = []
        for number, (product, output, inherited, parent_ids, place) in enumerate(outputs, first):
            for file in (output, *output.secondary):
                row = {
                    "lfn": f"{product.directory}/{file.path}",
                    "size": file.size,
                    "checksum": file.checksum,
                    "stamp": file.stamp,
                    "executable": file.executable,
                    "metadata": _metadata(transformation, name, inherited),
                    "descriptor": inherited if file is output else None,
                    "parents": parent_ids,
                    "place": place,
                    "format": output.format if file is output else None,
                    "stream_id": stream_id,
                    "number": number,
                    "parcel_id": product.parcel_id,
                }
                rows.append(row)
                by_storage[None if transformation.workgraph.simulated else product.storage].append(
                    row
                )
        if template := transformation.definition.names.get(name):
            give_names(batch, stream_id, template, rows)
    for storage, files in by_storage.items():
        catalogue.register_outputs(batch.db, storage, files)


def _metadata(transformation: Transformation, stream: str, inherited: Json) -> Json:
    # With none of an output's keys, a partial result matches no query.
    if stream == PARTIALS:
        return {"partial_result_of": transformation.reference}
    own = {"workgraph": transformation.workgraph.id, "step": transformation.name, "output": stream}
    return inherited | transformation.definition.metadata.get(stream, {}) | own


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
