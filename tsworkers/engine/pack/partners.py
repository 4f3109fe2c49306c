"""An index of a join's partner files, updated as they arrive so that no pack reads them all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tsworkers.db import waits, workgraphs
from tsworkers.engine.plugins.workgraph_view import View
from tsworkers.engine.work import Work
from tsworkers.model.entities import Transformation
from tsworkers.model.identity import file_key
from tsworkers.model.paging import pages
from tsworkers.model.proposals import Input


class PartnerIndex:
    def __init__(self, work: Work, transformation: Transformation) -> None:
        self._work = work
        self._transformation = transformation

    def update(self, parameter: str, identify: Callable[[Sequence[Input]], Sequence[str]]) -> bool:
        work, transformation = self._work, self._transformation
        view, sources = (
            View(work.db, transformation.workgraph.key),
            transformation.definition.partners[parameter],
        )
        # Asked before reading, so that a partner added in between cannot be given up on.
        ended = all(map(view.stream_ended, sources))
        state = workgraphs.transformation(work.db, transformation.id).wait_state
        for source in sources:
            bookmark = f"{parameter} {source}"
            entries = view.stream(source, after=state.get(bookmark, 0))
            for page in pages(entries, work.settings.batch_size):
                found = [entry for _, entry in page]
                rows = [
                    {
                        "key": file_key(name),
                        "identity": name,
                        "lfn": e.lfn,
                        "lfn_size": e.lfn_size,
                        "descriptor": e.descriptor,
                        "place": e.place,
                    }
                    for name, e in zip(identify(found), found, strict=True)
                ]
                state = state | {bookmark: page[-1][0]}
                with work.batch(transformation.workgraph.key) as batch:
                    waits.index_partners(batch.db, transformation.id, parameter, rows)
                    waits.release_announced(batch.db, transformation.id)
                    workgraphs.update_transformation(batch.db, transformation.id, wait_state=state)
        return ended

    def find(self, parameter: str, identities: Iterable[str]) -> dict[str, list[Input]]:
        found = defaultdict(list)
        for identity, partner in waits.partners(
            self._work.db, self._transformation.id, parameter, map(file_key, identities)
        ):
            found[identity].append(partner)
        return dict(found)
