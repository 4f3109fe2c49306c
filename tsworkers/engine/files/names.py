"""Giving a stream's new files the names that `dirac:Name` asks for."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import PurePosixPath

from tsworkers.db import catalogue
from tsworkers.engine.work import Batch
from tsworkers.model.identity import Json
from tsworkers.model.naming import from_template, numbered, renamed_with


def give_names(batch: Batch, stream_id: int, template: str, rows: Sequence[Json]) -> None:
    """Give each output file its delivered name. If that is taken, the file's number is added.

    Secondary files take their primary's name, and with it its number.
    """
    families = [list(family) for _, family in groupby(rows, itemgetter("number"))]
    choices = [_choices(template, family) for family in families]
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


def _choices(template: str, family: Sequence[Json]) -> tuple[list[str], list[str]]:
    """Return the preferred names of a file and its secondary files, and the numbered alternatives."""
    primary, *secondary = (PurePosixPath(row["lfn"]).name for row in family)
    named = partial(from_template, template, values=family[0]["metadata"])
    wanted = [named(primary)]
    wanted += (renamed_with(name, primary, wanted[0]) or named(name) for name in secondary)
    return wanted, [numbered(name, f"{family[0]['number']:06d}") for name in wanted]
