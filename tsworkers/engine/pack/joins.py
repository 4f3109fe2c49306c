"""Bringing a step's other fed inputs to its parcels, where the document leaves that to the core."""

import json
from collections.abc import Sequence
from functools import cached_property

from tsworkers.compiler.wiring import packs_singly
from tsworkers.db import workgraphs
from tsworkers.engine.pack.after import Obstacle
from tsworkers.engine.pack.partners import PartnerIndex
from tsworkers.engine.plugins.workgraph_view import View
from tsworkers.engine.work import Work
from tsworkers.model import places
from tsworkers.model.cells import value_of
from tsworkers.model.definition import Join, parameter_of
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import file_key
from tsworkers.model.proposals import Input, Parcel, PooledInput
from tsworkers.model.statuses import InputStatus
from tsworkers.plugins import registry


class Joins:
    def __init__(self, work: Work, transformation: Transformation) -> None:
        self._work = work
        self._transformation = transformation
        self._definition = transformation.definition
        self._view = View(work.db, transformation.workgraph.key)
        self._index = PartnerIndex(work, transformation)
        # For each paired input: whether all of its files have come.
        self._ended: dict[str, bool] = {}

    def catch_up(self) -> bool:
        """Index the files that have come. Returns whether all that are to be gathered have."""
        for name in self._definition.joined(Join.PAIR):
            self._ended[name] = self._index.update(name, _roots)
        keyed = [
            self._index.update(name, self._keys) for name in self._definition.joined(Join.KEYED)
        ]
        return all(keyed) and self._all_made(Join.SHARED)

    def expecting(self) -> bool:
        """Whether an input that waits for its pair may yet get it."""
        return not self._all_made(Join.PAIR)

    def obstacles(self, inputs: Sequence[PooledInput]) -> dict[int, Obstacle]:
        """What keeps each input from its packer, by its position in `inputs`."""
        if self._never_shared:
            return dict.fromkeys(range(len(inputs)), Obstacle(self._never_shared, seconds=None))
        found: dict[int, Obstacle] = {}
        for name, ended in self._ended.items():
            if name in self._of_one_job:
                # They were made with the inputs, which may be newer than the index.
                self._index.update(name, _roots)
            where = ", ".join(self._definition.partners[name]).replace("/#", "/")
            for at, pairs in enumerate(self._pairs(name, inputs)):
                if pairs is None and (ended or name in self._of_one_job):
                    reason = f"{where} has no one file that came from the same input, to go with it"
                    found[at] = Obstacle(reason, seconds=None)
                elif pairs is None:
                    awaits = file_key(places.root(inputs[at].place))
                    found.setdefault(
                        at, Obstacle(f"waiting for its pair in {where}", awaits=awaits)
                    )
        return found

    def add_pairs(self, parcels: Sequence[Parcel], inputs: dict[int, PooledInput]) -> None:
        members = (
            [inputs[id_] for parcel in parcels for id_ in parcel.input_ids] if self._ended else []
        )
        for name in self._ended:
            pairs = iter(self._pairs(name, members))
            for parcel in parcels:
                _add(parcel, name, [pair for _ in parcel.input_ids for pair in next(pairs) or ()])

    def add_gathered(self, parcels: Sequence[Parcel], inputs: dict[int, PooledInput]) -> None:
        for name in self._definition.joined(Join.KEYED):
            keys = self._keys([inputs[parcel.input_ids[0]] for parcel in parcels])
            found = self._index.find(name, keys)
            for parcel, key in zip(parcels, keys, strict=True):
                _add(parcel, name, _in_order(found.get(key, [])))
        for name, entries in self._shared.items():
            for parcel in parcels:
                _add(parcel, name, entries)

    def _all_made(self, join: Join) -> bool:
        sources = (
            s for name in self._definition.joined(join) for s in self._definition.partners[name]
        )
        return all(map(self._view.stream_ended, sources))

    def _pairs(self, name: str, inputs: Sequence[PooledInput]) -> list[list[Input] | None]:
        """What goes with each input, or None if that has not come or is not evident."""
        roots = _roots(inputs)
        found = self._index.find(name, roots)
        choose = _made_with if name in self._of_one_job else _one_pair
        return [
            choose(input_, found.get(root, [])) for input_, root in zip(inputs, roots, strict=True)
        ]

    @cached_property
    def _of_one_job(self) -> set[str]:
        """The paired inputs that may get several files or none: further outputs of the job that made
        a parcel's only input. Where `after` holds back partners, it needs one for each input.
        """
        definition, feeder = self._definition, self._transformation.feeder
        if definition.workgraph_input or not packs_singly(definition.packer):
            return set()
        awaited = {name for wait in definition.after for name in wait.partners}
        return {
            name
            for name in definition.joined(Join.PAIR)
            if name not in awaited
            and not any("/#" in source for source in definition.partners[name])
            and len(_makers([*feeder.args["sources"], *definition.partners[name]])) == 1
        }

    def _keys(self, files: Sequence[Input] | Sequence[PooledInput]) -> list[str]:
        keys = registry.attribute("packer", self._definition.packer, "group_keys") or ()
        return [
            json.dumps([value_of(file.descriptor or {}, key) for key in keys]) for file in files
        ]

    @cached_property
    def _shared(self) -> dict[str, list[Input]]:
        return {
            name: [
                entry
                for source in self._definition.partners[name]
                for entry in _in_order([entry for _, entry in self._view.stream(source, 0)])
            ]
            for name in self._definition.joined(Join.SHARED)
        }

    @cached_property
    def _never_shared(self) -> str | None:
        """Why no job can run, if a shared output was never made because its input was written off."""
        for name, entries in self._shared.items():
            makers = _makers(self._definition.partners[name])
            for other in (
                ()
                if entries
                else workgraphs.transformations(self._work.db, self._transformation.workgraph.key)
            ):
                if other.name in makers and other.inputs.count(InputStatus.NOT_PROCESSED):
                    return f"{other.name} was written off, and never made '{parameter_of(name)}'"
        return None


def _one_pair(input_: PooledInput, of_root: list[Input]) -> list[Input] | None:
    """A file pairs with each of the several that a job or a split made of its root."""
    pairs = [other for other in of_root if places.covers(other.place or "", input_.place)]
    return pairs if len(pairs) == 1 else None


def _made_with(input_: PooledInput, of_root: list[Input]) -> list[Input] | None:
    """A job's only file goes with all of its other output, and a file with an output that is empty."""
    made = [other for other in of_root if _job_of(other) == _job_of(input_)]
    whole = all(places.covers(input_.place, other.place or "") for other in made)
    return _in_order(made) if whole else _one_pair(input_, made)


def _job_of(file: Input | PooledInput) -> str:
    """An output is stored as JOB/OUTPUT/NAME."""
    return (file.lfn or "").rstrip("/").rsplit("/", 2)[0]


def _makers(sources: list[str]) -> set[str]:
    return {source.partition("/")[0] for source in sources}


def _roots(files: Sequence[Input] | Sequence[PooledInput]) -> list[str]:
    return [places.root(file.place or "") for file in files]


def _in_order(entries: list[Input]) -> list[Input]:
    return sorted(entries, key=lambda entry: entry.place or "")


def _add(parcel: Parcel, name: str, partners: list[Input]) -> None:
    parcel.partners = {**(parcel.partners or {}), name: partners}
