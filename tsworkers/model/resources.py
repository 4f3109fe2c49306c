"""The figures that a job asks for, under the names that `Requirements` gives them."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from tsworkers.model.hints import MOST_MB, MOST_PROCESSORS

Figures = dict[str, int]

TIME = "time_limit_seconds"
# CWL's default for ramMin.
DEFAULT_MEMORY_MB = 256
# What a job takes up of a machine, with the most that can be asked for.
ROOM = {"cores": MOST_PROCESSORS, "memory_mb": MOST_MB, "disk_mb": MOST_MB, "gpus": MOST_PROCESSORS}


class Request(BaseModel):
    """What a process's CWL asks for."""

    wanted: Figures = {}
    # The same without its hints, which may go unmet.
    required: Figures = {}
    # The figures that depend on inputs which were not known. Room may turn out to be more.
    open: list[str] = []

    @property
    def settled(self) -> Figures:
        return {name: value for name, value in self.wanted.items() if name not in self.open}


def fits(figures: Mapping[str, int], room: Mapping[str, int]) -> bool:
    return all(value <= room[name] for name, value in figures.items())


def refusal(needs: Figures, rooms: Sequence[Figures]) -> str | None:
    """Why none of these workers can run a job. With no worker in sight, there is no telling."""
    if not rooms or any(fits(needs, room) for room in rooms):
        return None
    nearest = min(rooms, key=lambda room: [needs[name] > room[name] for name in needs].count(True))
    asked = " and ".join(f"{name}={value}" for name, value in needs.items())
    short = " and ".join(f"{name}={nearest[name]}" for name in needs if needs[name] > nearest[name])
    return (
        f"no worker can run a job that needs {asked}: the nearest has {short}. Start a larger "
        "worker, use another backend, or ask for less with `tsworkers requirements set`"
    )
