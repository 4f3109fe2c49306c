"""A plain CWL workflow, as a user meets it: through `run`, and through `tsworkers-cwl-runner`."""

import hashlib
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.plain_workflows import comparable

WORKFLOW = """
cwlVersion: v1.2
class: Workflow
requirements: {ScatterFeatureRequirement: {}}
inputs: {texts: "File[]", signals: string}
outputs:
  shouts: {type: "File[]", outputSource: shout/loud}
  merged: {type: File, outputSource: merge/merged}
steps:
  shout:
    scatter: text
    in: {text: texts, signals: signals}
    out: [loud]
    run:
      class: CommandLineTool
      baseCommand: [sh, -c, '! grep -qsFf $1/refused $0 && tr a-z A-Z < $0 && cat $0 >> $1/marks']
      inputs:
        text: {type: File, inputBinding: {position: 1}}
        signals: {type: string, inputBinding: {position: 2}}
      stdout: $(inputs.text.nameroot).loud
      outputs: {loud: stdout}
  merge:
    in: {parts: shout/loud}
    out: [merged]
    run:
      class: CommandLineTool
      baseCommand: cat
      inputs: {parts: {type: "File[]", inputBinding: {}}}
      stdout: all.txt
      outputs: {merged: stdout}
"""


class Shouting:
    def __init__(self, user):
        self.user = user
        self.document = user.folder / "shout.cwl"
        self.document.write_text(WORKFLOW)
        self._marks = user.signals / "marks"
        self._marks.touch()

    def give(self, *names):
        for path in (self.user.folder / f"{name}.txt" for name in names):
            if not path.exists():
                path.write_text(f"{path.stem}\n")
        texts = [{"class": "File", "path": f"{name}.txt"} for name in names]
        inputs = {"texts": texts, "signals": str(self.user.signals)}
        (self.user.folder / "inputs.json").write_text(json.dumps(inputs))

    def run(self, status=0):
        return self.user("run", "shout.cwl", "inputs.json", "--outdir", "out", status=status)

    def runner(self, *options, document="shout.cwl"):
        command = ["tsworkers-cwl-runner", *options, document, "inputs.json"]
        return subprocess.run(
            command, env=self.user.home.env, capture_output=True, text=True, check=False
        )

    def shouted(self):
        """What the jobs have read since this was last asked."""
        marks = sorted(self._marks.read_text().split())
        self._marks.write_text("")
        return marks

    def delivered(self):
        """The names in the scattered output, and the words in the gathered one."""
        outputs = comparable(json.loads((self.user.folder / "out/outputs.json").read_text()))
        return [file["basename"] for file in outputs["shouts"]], outputs["merged"]["text"].split()


@pytest.fixture
def shouting(user):
    return Shouting(user)


def test_it_runs_spread_out_and_a_rerun_does_only_what_changed(user, shouting):
    shouting.give("c", "a", "b")
    first = shouting.run()
    jobs = {step["name"]: step["parcels"] for step in first["transformations"]}
    assert jobs == {"shout": {"Done": 3}, "merge": {"Done": 1}}
    assert shouting.delivered() == (["c.loud", "a.loud", "b.loud"], ["C", "A", "B"])
    assert (user.folder / "out/merged/all.txt").read_text() == "C\nA\nB\n"
    assert shouting.shouted() == ["a", "b", "c"]

    assert shouting.run()["id"] == first["id"]
    assert shouting.shouted() == []

    shouting.give("c", "a", "b", "d")
    (user.folder / "a.txt").write_text("again\n")
    shouting.run()
    assert shouting.shouted() == ["again", "d"]
    assert shouting.delivered() == (
        ["c.loud", "a.loud", "b.loud", "d.loud"],
        ["C", "AGAIN", "B", "D"],
    )


def test_elements_that_move_keep_their_jobs_and_are_gathered_in_the_new_order(shouting):
    shouting.give("a", "b")
    shouting.run()
    shouting.shouted()
    shouting.give("c", "a", "b")
    shouting.run()
    assert shouting.shouted() == ["c"]
    assert shouting.delivered() == (["c.loud", "a.loud", "b.loud"], ["C", "A", "B"])
    shouting.give("b", "a", "c")
    shouting.run()
    assert shouting.shouted() == []
    assert shouting.delivered() == (["b.loud", "a.loud", "c.loud"], ["B", "A", "C"])


def test_a_failed_element_holds_the_gather_until_it_is_reset(user, shouting):
    shouting.give("a", "b")
    (user.signals / "refused").write_text("a\n")
    failed = shouting.runner("--quiet")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "a.txt" in failed.stderr
    report = user("status", "shout")
    assert report["transformations"][1]["parcels"] == {}

    (user.signals / "refused").unlink()
    user("inputs", "reset", f"{report['id']}/shout")
    user.finish(report["id"])
    assert shouting.shouted() == ["a", "b"]
    assert shouting.delivered()[1] == ["A", "B"]


def test_the_runner_prints_only_the_output_object(user, shouting):
    shouting.give("b", "a", "b")
    ran = shouting.runner("--quiet", "--outdir", "results")
    assert (ran.returncode, ran.stderr) == (0, "")
    outputs = json.loads(ran.stdout)
    assert [Path(file["path"]).read_text() for file in outputs["shouts"]] == ["B\n", "A\n", "B\n"]
    merged = user.folder / "results/merged/all.txt"
    assert outputs["merged"] == {
        "class": "File",
        "location": merged.as_uri(),
        "path": str(merged),
        "basename": "all.txt",
        "nameroot": "all",
        "nameext": ".txt",
        "size": 6,
        "checksum": "sha1$" + hashlib.sha1(b"B\nA\nB\n").hexdigest(),
    }


def test_the_runner_exits_33_for_what_it_cannot_do(user, shouting):
    (user.folder / "inputs.json").write_text('{"texts": [], "signals": "", "cwl:requirements": []}')
    ran = shouting.runner()
    assert (ran.returncode, ran.stdout) == (33, "")
    assert "Put it in the workflow" in ran.stderr
