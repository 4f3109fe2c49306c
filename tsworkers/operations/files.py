"""Reading the catalogue: files, their bytes and their lineage."""

from collections.abc import Iterator

from tsworkers.db import catalogue, dependents, lines, searches, withdrawals
from tsworkers.db.catalogue import FileRow
from tsworkers.engine.work import Work
from tsworkers.model import limits
from tsworkers.model.errors import NotFound, Unavailable
from tsworkers.model.queries import Conditions
from tsworkers.model.reports import CataloguedFile, FolderPart, Lineage, Relative
from tsworkers.storage import versions
from tsworkers.storage.element import Element, folder_checksum


def listed(
    work: Work, conditions: Conditions, prefix: str, after: str, limit: int
) -> list[CataloguedFile]:
    return _described(work, searches.page(work.db, conditions, prefix, after, limit))


def show(work: Work, lfn: str) -> CataloguedFile:
    return _described(work, [_find(work, lfn)])[0]


def content(work: Work, file_id: int, *, verify: bool, part: str = "") -> Iterator[bytes]:
    """Stream a file, or a file in a Directory, from the first replica that has it.

    With `verify`, check the replica's bytes first.
    """
    found = _sound_replica(work, file_id, verify=verify)
    if (path := found.location.path + part).endswith("/") or (
        part and all(entry.path != path for entry in found.entry.parts)
    ):
        raise NotFound(f"There is no file '{part}' in {found.version.lfn}.")
    return found.element.read(path)


def parts(work: Work, file_id: int) -> list[FolderPart]:
    """What a Directory holds. It is read through, so these are the bytes that were stored."""
    work.db.allow_idling()
    found = _sound_replica(work, file_id, verify=False)
    path = found.location.path
    if not path.endswith("/"):
        raise NotFound(f"{found.version.lfn} is a file, not a Directory.")
    if folder_checksum(checksums := found.element.checksums(path)) != found.version.checksum:
        raise NotFound(f"The Directory {versions.DAMAGED}.")
    return [
        FolderPart(
            name=name, size=entry.size, checksum=checksums[name], executable=entry.executable
        )
        for entry in found.entry.parts
        for name in [entry.path.removeprefix(path)]
    ]


def _sound_replica(work: Work, file_id: int, *, verify: bool) -> versions.Found:
    if (file := catalogue.by_ids(work.db, [file_id]).get(file_id)) is None:
        raise NotFound(f"The catalogue has no file {file_id}.")
    if verify:
        work.db.allow_idling()
    try:
        return versions.find(work.runtime.storage, file.version, read=verify)
    except versions.Changed as error:
        raise NotFound(f"The file {error}.") from None
    except Unavailable as error:
        raise NotFound(f"No storage element that can be reached has the file. {error}") from None


def lineage(work: Work, lfn: str) -> Lineage:
    file = _find(work, lfn)
    ancestors, descendants = (
        _relatives(work, file, direction) for direction in ("ancestors", "descendants")
    )
    cut_short = max(len(ancestors), len(descendants)) >= limits.LINEAGE_FILES
    return Lineage(
        file=_described(work, [file])[0],
        kept_by=dependents.kept_by(work.db, [file.id]).get(file.id),
        ancestors=ancestors,
        descendants=descendants,
        truncated=cut_short,
    )


def best_url(work: Work, file: FileRow) -> str | None:
    return next((element.url(path) for element, path in _replicas(work, file)), None)


def _relatives(work: Work, file: FileRow, direction: searches.Direction) -> list[Relative]:
    """List a file's ancestors or descendants, generation by generation, each file once."""
    found: list[Relative] = []
    names, frontier, generation = {file.id: file.lfn}, [file.id], 1
    while frontier and len(found) < limits.LINEAGE_FILES:
        links = searches.links(work.db, direction, frontier, limits.LINEAGE_FILES)
        via = {far: near for near, far in links if far not in names}
        rows = catalogue.by_ids(work.db, via)
        frontier = sorted(rows)
        withdrawn = withdrawals.among(work.db, (row.lfn for row in rows.values()))
        kept_by = dependents.kept_by(work.db, rows)
        for id_ in frontier:
            row = rows[id_]
            names[id_] = row.lfn
            found.append(
                Relative(
                    lfn=row.lfn,
                    generation=generation,
                    via=names[via[id_]],
                    metadata=row.metadata,
                    removed=not row.replicas,
                    withdrawn=row.lfn in withdrawn,
                    kept_by=kept_by.get(id_),
                )
            )
        generation += 1
    return found[: limits.LINEAGE_FILES]


def _find(work: Work, lfn: str) -> FileRow:
    lfn = lfn.removeprefix("lfn:")
    if (file := catalogue.by_lfn(work.db, [lfn]).get(lfn)) is None:
        raise NotFound(
            f"The catalogue has no file '{lfn}'. `tsworkers files list` shows what it has."
        )
    return file


def _replicas(work: Work, file: FileRow) -> list[tuple[Element, str]]:
    """List a file's replicas, those on a mounted disk first."""
    storage = work.runtime.storage
    found = [(storage[name], path) for name, path, *_ in file.replicas if name in storage]
    return sorted(found, key=lambda pair: pair[0].local_path(pair[1]) is None)


def _described(work: Work, files: list[FileRow]) -> list[CataloguedFile]:
    withdrawn = withdrawals.among(work.db, (file.lfn for file in files))
    superseded = lines.superseded_among(work.db, [file.id for file in files if file.stream_id])
    return [
        CataloguedFile.model_validate(
            file._asdict()
            | {
                "replicas": {
                    element.name: element.url(path) for element, path in _replicas(work, file)
                },
                "executable": bool(file.executable),
                "withdrawn": withdrawn.get(file.lfn),
                "superseded": file.id in superseded,
            }
        )
        for file in files
    ]
