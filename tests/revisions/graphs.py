"""Drawing small graphs, and writing them as documents."""

import json
from dataclasses import dataclass, field, replace

from tests.support import documents
from tests.support.documents import group, integers, plugin, retries

FED = "items"


@dataclass(frozen=True)
class Step:
    name: str
    source: str
    # One of each, fixed, key, all, and three with a partner: join, pair and shared.
    kind: str
    size: int = 1
    partner: str | None = None
    # Whether a join pairs by sample, and not by origin.
    on_sample: bool = False
    # Whether its jobs may report that they did only part of their work.
    splits: bool = False
    reusable: bool = True
    # Whether it reads the calibration file.
    calibrated: bool = False
    tool: int = 0
    constant: int = 0
    # These make no job stale.
    cosmetic: int = 0
    also_delivered: bool = False
    removed: bool = False
    replicated: bool = False

    def __str__(self):
        plain = vars(Step("", "", ""))
        return " ".join(
            f"{key}={value}" for key, value in vars(self).items() if value != plain[key]
        )


@dataclass
class Graph:
    # One of Files, IntegerFeeder and Seeds.
    feeder: str
    seeds: int
    steps: list[Step] = field(default_factory=list)

    def change(self, step, **changes):
        self.steps[self.steps.index(step)] = replace(step, **changes)

    def copy(self):
        return replace(self, steps=list(self.steps))

    def readers(self, name):
        return [step for step in self.steps if name in (step.source, step.partner)]

    def delivered(self):
        return [s.name for s in self.steps if s.also_delivered or not self.readers(s.name)]

    def removed(self):
        return [s.name for s in self.steps if s.removed and s.name not in self.delivered()]

    def replicated(self):
        return [s.name for s in self.steps if s.replicated and s.name not in self.removed()]

    def arguments(self):
        return self.feeder_plugin()["args"]

    def feeder_plugin(self):
        return {
            "Files": plugin("Files", list="files.csv"),
            "IntegerFeeder": integers(self.seeds),
            "Seeds": plugin("Seeds", target_events=4 * self.seeds, events_per_seed=4),
        }[self.feeder]


def draw_graph(dice, *, plain=False):
    """A `plain` graph has only what the shell scripts can do."""
    graph = Graph(dice.choice(["Files"] * 4 + ["IntegerFeeder", "Seeds"]), dice.randint(3, 6))
    for number in range(dice.randint(2, 5)):
        graph.steps.append(draw_step(dice, graph, f"s{number}", plain=plain))
    return graph


def draw_step(dice, graph, name, *, plain=False):
    grains, sampled = _streams(graph)
    names = list(grains)
    source = dice.choice([*names, names[-1], names[-1]])
    if graph.feeder != "Files" and graph.steps and source == FED:
        source = names[-1]
    made = [other for other in names if other != source and FED not in (other, source)]
    if graph.feeder == "Files" and source != FED:
        made.append(FED)
    joins = [(other, False) for other in made if grains[other] == grains[source] is not None]
    joins += [(other, True) for other in made if grains[other] == "sample" and source in sampled]
    pairs = [(other, False) for other in made if grains[other] == grains[source] == "input"]
    shared = [(other, False) for other in made if grains[other] == "all" and grains[source]]
    partnered = {"join": joins, "pair": pairs, "shared": shared * (grains[source] != "all")}
    kinds = ["each"] * 3 + ["fixed"] * 3 + ["all"] * bool(graph.steps)
    kinds += ["key"] * 2 * (source in sampled) + [k for k, found in partnered.items() if found] * 5
    kind = dice.choice(kinds)
    partner, on_sample = dice.choice(partnered.get(kind, [(None, False)]))
    sizes = [2, 2, 3] if kind == "fixed" else [1, 1, 2] if partner and not plain else [1]
    return Step(
        name,
        source,
        kind,
        size=dice.choice(sizes),
        partner=partner,
        on_sample=on_sample,
        splits=not plain and kind in ("each", "fixed") and dice.random() < 0.25,
        reusable=dice.random() > 0.03,
        calibrated=dice.random() < 0.2,
        also_delivered=dice.random() < 0.15,
        removed=dice.random() < 0.2,
        replicated=dice.random() < 0.1,
    )


def _streams(graph):
    """What each stream has exactly one file for, if anything, and which streams know their sample."""
    grains, sampled = {FED: "input"}, {FED} if graph.feeder == "Files" else set()
    for step in graph.steps:
        single = step.kind != "all" and step.size == 1
        if single and step.source in sampled:
            sampled.add(step.name)
        grains[step.name] = {"key": "sample", "all": "all"}.get(
            step.kind, grains[step.source] if single and not step.splits else None
        )
        # A partner that is found by sample adds origins, so that origins no longer pair its files.
        if (
            step.on_sample
            or step.kind == "shared"
            or (step.kind == "key" and grains[step.source] is None)
        ):
            grains[step.name] = None
    return grains, sampled


def write(graph, directory):
    management = [
        {"id": f"tidy-{name}", "operation": "remove", "files": f"{name}/out"}
        for name in graph.removed()
    ] + [
        {"id": f"copy-{name}", "operation": "replicate", "files": f"{name}/out"}
        | {"destination": "tape"}
        for name in graph.replicated()
    ]
    steps = (_written(graph, step) for step in graph.steps)
    path = documents.workgraph(directory, graph.feeder_plugin(), *steps, data_management=management)
    document = json.loads(path.read_text())
    document["outputs"] = {
        name: {"type": "File[]", "outputSource": f"{name}/out"} for name in graph.delivered()
    }
    path.write_text(json.dumps(document))
    return path


def _written(graph, step):
    inputs = {"constant": {"type": "string", "inputBinding": {"position": -3}}}
    also, hint = {"constant": {"default": f"c{step.constant}"}}, {}
    if step.calibrated:
        inputs["calibration"] = {"type": "File", "inputBinding": {"position": -2}}
        also["calibration"] = {"default": {"class": "File", "location": "calibration.txt"}}
    if step.partner:
        inputs["partner"] = {"type": "File[]", "inputBinding": {"position": -1}}
        also["partner"], hint["driving_input"] = _source(step.partner), "items"
    out = {"type": "File[]", "outputBinding": {"glob": "out*"}}
    tool = {"inputs": inputs, "outputs": {"out": out}, "requirements": {}}
    if step.cosmetic & 1:
        tool["label"] = "A label"
    if step.cosmetic & 2:
        tool["requirements"]["ResourceRequirement"] = {"ramMin": 300}
    if step.cosmetic & 4:
        out["dirac:Name"] = "named{nameext}"
    if not step.reusable:
        tool["requirements"]["WorkReuse"] = {"enableReuse": False}
    return documents.step(
        step.name,
        _script(step, of_seeds=graph.feeder != "Files" and step.source == FED),
        source=_source(step.source),
        tool=tool,
        also=also,
        packer=_packer(step),
        hooks=retries(max_errors=20),
        **hint,
    )


def _source(name):
    return name if name == FED else f"{name}/out"


def _packer(step):
    on = ["sample"] * step.on_sample
    return {
        "each": plugin("PerInput"),
        "key": plugin("ByKey", keys=["sample"]),
        "all": plugin("All"),
        "join": plugin("ByPartner", partner_input="partner", on=on, group_size=step.size),
    }.get(step.kind, group(step.size))


def _script(step, *, of_seeds):
    """Does what `oracle.transform` does."""
    digest = "LC_ALL=C sort | sha256sum | cut -c 1-8"
    read = 'printf "seed %s\\n" "$@"' if of_seeds else 'cat "$@"'
    lines = [f'tag="{step.name}.{step.tool}.$1"; shift']
    lines += ['tag="$tag.$(cat "$1")"; shift'] * step.calibrated
    lines += [f'tag="$tag.$(cat "$1" | {digest})"; shift'] * bool(step.partner)
    lines += [f'tag="$tag.$({read} | {digest})"'] * (step.kind in ("key", "all"))
    return "\n".join([*lines, f'{read} | sed "s/^/$tag /" > out.txt'])
