"""What a revision must deliver and which jobs it must run, worked out from the promise alone.

It knows the graph, the user's files and the jobs that it saw end. It never asks the product.
"""

import hashlib
import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.revisions.graphs import FED


class Item(NamedTuple):
    """A file or a seed, as a step is fed it."""

    name: str
    # Tells apart the bytes that a name has stood for.
    version: object = None
    sample: str | None = None
    # The names of the fed inputs that it comes from.
    origins: frozenset = frozenset()
    # Those of them that did not come in by a partner. The first of these gives it its place.
    drivers: frozenset = frozenset()


@dataclass(eq=False)
class Job:
    step: str
    recipe: tuple
    # What it processed: each input with "" for the whole of it, or the portion "a" or "b".
    claims: list[tuple[Item, str]]
    partners: list[Item]
    output: Item
    lines: list[str]
    # Whether it processed less than it was given.
    partial: bool = False
    retired: bool = False

    @property
    def inputs(self):
        return {item for item, _ in self.claims}


@dataclass
class Forecast:
    """By step: the jobs that are taken over, and how many run if none fails or splits."""

    taken: dict[str, list[Job]] = field(default_factory=dict)
    to_run: dict[str, int] = field(default_factory=dict)
    # The files that those jobs read.
    read: set[Item] = field(default_factory=set)


def transform(step, calibration, lines, part="", partner=None):
    """The lines that a step makes of some lines. How a packer groups by arrival does not show."""
    tag = [step.name, str(step.tool), f"c{step.constant}", *[calibration] * step.calibrated]
    tag += [_digest(partner)] if step.partner else []
    tag += [_digest(lines)] if step.kind in ("key", "all") else []
    halves = [f"{half}:" for half in part or "ab"] if step.splits else [""]
    return [f"{'.'.join(tag)} {half}{line}" for line in lines for half in halves]


def _digest(lines):
    return hashlib.sha256("".join(f"{line}\n" for line in sorted(lines)).encode()).hexdigest()[:8]


def recipe(step, calibration):
    return (step.tool, step.constant, step.calibrated and calibration, step.size)


def made_from(name, items, partners=()):
    samples = {item.sample for item in items}
    origins = frozenset().union(*(item.origins for item in (*items, *partners)))
    drivers = frozenset().union(*(item.drivers for item in items))
    return Item(name, None, samples.pop() if len(samples) == 1 else None, origins, drivers)


def in_order(items, fed):
    """Whether a job's inputs are in the order in which today's feeder gives what they come from."""
    ranks = {driver: rank for rank, item in enumerate(fed) for driver in item.drivers}
    places = [min(ranks[driver] for driver in item.drivers) for item in items]
    return places == sorted(places)


def fresh_run(graph, calibration, fed):
    """The sorted lines of each step's outputs. `fed` gives each input's lines."""
    streams = {FED: fed}
    for step in graph.steps:
        files, made = streams[step.source], {}
        for number, items in enumerate(_groups(step, list(files), size=1)):
            partners = [
                _partner(step, item, streams[step.partner]) for item in items if step.partner
            ]
            lines = [line for item in items for line in files[item]]
            theirs = streams[step.partner][partners[0]] if partners else None
            output = made_from(f"{step.name} {number}", items, partners)
            made[output] = transform(step, calibration, lines, partner=theirs)
        streams[step.name] = made
    return {
        name: sorted(line for lines in files.values() for line in lines)
        for name, files in streams.items()
    }


def _groups(step, items, size):
    if step.kind in ("key", "all"):
        groups = defaultdict(list)
        for item in items:
            groups[item.sample if step.kind == "key" else None].append(item)
        return list(groups.values())
    return [items[n * size : (n + 1) * size] for n in range(math.ceil(len(items) / size))]


def _partner(step, item, candidates):
    (found,) = (
        other
        for other in candidates
        if step.kind == "shared"
        or (other.sample == item.sample if step.on_sample else other.origins == item.origins)
    )
    return found


def forecast(graph, calibration, fed, history, withdrawn, is_gone, copied=()):
    """`history` has the jobs of each earlier workgraph of the line, oldest first.

    `copied` has those whose output a transfer has been asked to copy.
    """
    trees = [tree for jobs in reversed(history) for tree in _trees(jobs)]
    stale = {j for tree in trees for j in tree if j.retired or j.output.name in withdrawn}
    while True:
        found = _forecast(graph, calibration, fed, [t for t in trees if stale.isdisjoint(t)])
        lost = {
            job
            for name, jobs in found.taken.items()
            for job in jobs
            if name in graph.delivered()
            or job.output in found.read
            or (name in graph.replicated() and job not in copied)
            if is_gone(job)
        }
        if not lost:
            return found
        stale |= lost


def _trees(jobs):
    """One workgraph's jobs, gathered where they share an input's portions. The newest come first."""
    trees = []
    for job in jobs:
        joined = [t for t in trees if any(j.step == job.step and j.inputs & job.inputs for j in t)]
        trees = [t for t in trees if t not in joined] + [[j for t in joined for j in t] + [job]]
    return trees[::-1]


def _forecast(graph, calibration, fed, trees):
    found, streams = Forecast(), {FED: list(fed)}
    for step in graph.steps:
        pool, partners = streams[step.source], streams.get(step.partner)
        whole_groups = [set(items) for items in _groups(step, pool, 1)]
        taken, free = [], set(pool)
        for tree in trees if step.reusable else ():
            inputs = set().union(*(job.inputs for job in tree))
            if (
                all((j.step, j.recipe) == (step.name, recipe(step, calibration)) for j in tree)
                and inputs <= free
                and (step.kind not in ("key", "all") or inputs in whole_groups)
                and all(partner in partners for job in tree for partner in job.partners)
                and all(in_order([item for item, _ in job.claims], fed) for job in tree)
            ):
                taken += tree
                free -= inputs
        short = [job for job in taken if _is_short(step, job)]
        if short and len(left_of(pool, taken)) % step.size:
            taken.remove(short[0])
        groups = _groups(step, [item for item, _ in left_of(pool, taken)], step.size)
        streams[step.name] = [job.output for job in taken]
        for number, items in enumerate(groups):
            theirs = [_partner(step, item, partners) for item in items if step.partner]
            found.read.update(items, theirs)
            streams[step.name].append(made_from(f"{step.name} {number}", items, theirs))
        found.taken[step.name], found.to_run[step.name] = taken, len(groups)
    return found


def _is_short(step, job):
    return len(job.claims) < step.size and not (job.partial or any(p for _, p in job.claims))


def left_of(pool, jobs):
    """The inputs and portions of a pool that these jobs have not processed."""
    done = defaultdict(str)
    for item, part in (claim for job in jobs for claim in job.claims):
        done[item] += part or "ab"
    assert set(done) <= set(pool), f"processed, but not fed: {set(done) - set(pool)}"
    assert all(len(set(parts)) == len(parts) for parts in done.values()), f"done twice: {done}"
    rest = {"": "", "a": "b", "b": "a"}
    return [(item, rest[done[item]]) for item in pool if done[item] in rest]
