"""Workgraphs of any wiring, whose jobs write down what they were given."""

import json

import pytest

from tests.support.documents import plugin, retries
from tsworkers.client.delivery import deliver

ALL = plugin("All")
BY_SAMPLE = plugin("ByKey", keys=["sample"])
# One line: each input's name, and then its values or what its files hold.
TELL = 'echo $(for word; do if [ -f "$word" ]; then cat "$word"; else echo "$word"; fi; done) > out'
# In neither the order of its names nor that of its samples.
SHEET = "sample,fwd,rev\nz,z2f,z2r\na,a1f,a1r\nz,z1f,z1r\n"
FORWARD, REVERSE = (plugin("Files", list="sheet.csv", file_column=name) for name in ("fwd", "rev"))


def file_at(glob, type_="File", **more):
    return {"type": type_, "outputBinding": {"glob": glob}, **more}


def job(script=TELL, *, outputs=None, tool=None, hint=None, packer=None, **inputs):
    """Each input is `source`, for a File, or `(type, source)`. A dict is the whole of either."""
    declared, links = {}, {}
    for position, (name, given) in enumerate(inputs.items()):
        type_, source = given if isinstance(given, tuple) else ("File", given)
        binding = {"position": position} | ({"prefix": f"{name}:"} if len(inputs) > 1 else {})
        declared[name] = {"inputBinding": binding} | (
            type_ if isinstance(type_, dict) else {"type": type_}
        )
        links[name] = source if isinstance(source, dict) else {"source": source}
    outputs = outputs or {"out": file_at("out")}
    hint = {"hooks": retries(max_errors=1)} | (hint or {}) | ({"packer": packer} if packer else {})
    run = {"class": "CommandLineTool", "baseCommand": ["sh", "-c", script, "sh"]}
    return {
        "hints": {"dirac:Transformation": hint},
        "run": run | {"inputs": declared, "outputs": outputs} | (tool or {}),
        "in": links,
        "out": list(outputs),
    }


class Flow:
    def __init__(self, world, cli):
        self.world, self._cli = world, cli
        (world.directory / "sheet.csv").write_text(SHEET)
        for row in SHEET.split()[1:]:
            for name in row.split(",")[1:]:
                (world.directory / name).write_text(f"{name}\n")

    def write(self, steps, fed=None, top=None):
        """The last step's outputs are delivered. The sheet's columns are the inputs `fwd` and `rev`."""
        links = json.dumps([step["in"] for step in steps.values()])
        fed = {"fwd": FORWARD, "rev": REVERSE} | (fed or {})
        last = list(steps)[-1]
        document = {
            "cwlVersion": "v1.2",
            "class": "Workflow",
            "$namespaces": {"dirac": "https://diracgrid.org/cwl#", "x": "http://example.org/"},
            "requirements": {"MultipleInputFeatureRequirement": {}},
            "hints": {"dirac:Workgraph": {}},
            "inputs": {
                name: {"type": "File[]", "dirac:Feeder": feeder}
                for name, feeder in fed.items()
                if f'"{name}"' in links
            },
            "steps": steps,
            "outputs": {
                name: {"type": "Any", "outputSource": f"{last}/{name}"}
                for name in steps[last]["out"]
            },
        }
        path = self.world.directory / "flow.cwl"
        path.write_text(json.dumps(document | (top or {}), indent=1))
        return path

    def start(self, steps, **options):
        self.id = self.world.client.submit(self.write(steps, **options), start=True).id

    def run(self, steps, **options):
        self.start(steps, **options)
        self.world.settle()

    def refusal(self, steps, **options):
        report, _ = self._cli("validate", self.write(steps, **options), "--json", status=2)
        (problem,) = report["problems"]
        return f"{problem['rule']}: {problem['message']}"

    def do(self, command, step):
        getattr(self.world.client, command)(self.id, step)
        self.world.settle()

    def fail(self, word, script=TELL):
        """A script that fails on a file that holds `word`, until `mend`."""
        return f'if grep -qs {word} "$@" && [ ! -e {self.world.signals}/mended ]; then exit 1; fi; {script}'

    def mend(self, step):
        (self.world.signals / "mended").touch()
        self.do("reset_inputs", step)

    def why(self, step):
        holds = [hold for hold in self.world.client.why(self.id).holds if hold.member == step]
        said = [hold.message for hold in holds]
        return "; ".join(said + [cause.reason for hold in holds for cause in hold.causes])

    def counts(self, step):
        return self.world.counts(self.id)[step]

    def folder(self):
        self.world.assert_completed(self.id)
        outdir = self.world.directory / "delivered"
        deliver(self.world.client, self.world.client.status(self.id), outdir)
        return outdir

    def results(self):
        return sorted(file.read_text().strip() for file in (self.folder() / "out").iterdir())


@pytest.fixture
def flow(world, cli):
    return Flow(world, cli)
