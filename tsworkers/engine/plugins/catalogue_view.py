"""The catalogue as plugins see it. Every look-up is in bulk."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from tsworkers.db import catalogue, searches, streams
from tsworkers.db.catalogue import FileRow
from tsworkers.db.session import Session
from tsworkers.model.queries import CatalogueFile, Conditions

SCAN_ROWS = 5000


class CatalogueView:
    def __init__(self, db: Session, line: int) -> None:
        """`line` is that of the workgraph that asks. No search finds its own outputs."""
        self._db = db
        self._line = line

    def files(self, lfns: Iterable[str | None]) -> dict[str, CatalogueFile]:
        return {lfn: _described(row) for lfn, row in catalogue.by_lfn(self._db, lfns).items()}

    def ancestors(
        self, lfns: Iterable[str | None], *, roots_only: bool = False
    ) -> dict[str, list[CatalogueFile]]:
        ids = catalogue.ids_by_lfn(self._db, lfns)
        parents = self._links("ancestors", ids.values())

        def above(file_id: int) -> list[int]:
            line = _reachable(parents, file_id)
            return sorted(
                [id_ for id_ in line if id_ not in parents] if roots_only else line - {file_id}
            )

        found = {str(lfn): above(file_id) for lfn, file_id in ids.items()}
        rows = catalogue.by_ids(self._db, {id_ for line in found.values() for id_ in line})
        return {
            lfn: [_described(rows[id_]) for id_ in line if id_ in rows]
            for lfn, line in found.items()
        }

    def search(
        self, conditions: Conditions, bookmark: Sequence[object] | None, *, inherited: bool = False
    ) -> Iterator[CatalogueFile | list[object]]:
        server, horizon = searches.horizon(self._db)
        # Transaction ids mean nothing on another server, as after a restore.
        after = (
            [int(str(part)) for part in bookmark[1:]]
            if bookmark and bookmark[0] == server
            else [0, 0]
        )
        while rows := searches.scan(
            self._db, conditions, after, SCAN_ROWS, inherited=inherited, line=self._line
        ):
            for row in rows:
                if row.matches:
                    yield CatalogueFile(row.lfn, row.size, row.metadata)
                # A file may yet commit before one at or past the horizon, so those are read again.
                if row.xid < horizon:
                    yield [server, row.xid, row.id]
            after = [rows[-1].xid, rows[-1].id]

    def metadata_keys(self) -> set[str]:
        return searches.metadata_keys(self._db)

    def with_descendants_in(
        self, stream_ids: Collection[int], lfns: Iterable[str | None]
    ) -> set[str | None]:
        ids = catalogue.ids_by_lfn(self._db, lfns)
        children = self._links("descendants", ids.values())
        below = {child for found in children.values() for child in found}
        wanted = streams.holding(self._db, stream_ids, below)
        return {lfn for lfn, id_ in ids.items() if not wanted.isdisjoint(_reachable(children, id_))}

    def _links(self, direction: searches.Direction, ids: Iterable[int]) -> dict[int, list[int]]:
        links: dict[int, list[int]] = defaultdict(list)
        seen = frontier = set(ids)
        while frontier:
            pairs = searches.links(self._db, direction, frontier)
            for near, far in pairs:
                links[near].append(far)
            frontier = {far for _, far in pairs} - seen
            seen = seen | frontier
        return dict(links)


def _reachable(links: dict[int, list[int]], start: int) -> set[int]:
    found, pending = {start}, [start]
    while pending:
        new = [id_ for id_ in links.get(pending.pop(), ()) if id_ not in found]
        found.update(new)
        pending += new
    return found


def _described(row: FileRow) -> CatalogueFile:
    return CatalogueFile(
        row.lfn, row.size, row.metadata, [replica.storage for replica in row.replicas]
    )
