"""Random plain workflows give what stock cwltool gives. `WORKFLOW_SEEDS=100-199` tries other seeds."""

import json
import os

import pytest

from tests.support.plain_workflows import RandomWorkflow, by_cwltool, comparable

SHORT, LONG = range(2), range(2, 8)


def seeds():
    if chosen := os.environ.get("WORKFLOW_SEEDS"):
        first, _, last = chosen.partition("-")
        return range(int(first), int(last or first) + 1)
    return [*SHORT, *(pytest.param(seed, marks=pytest.mark.long) for seed in LONG)]


@pytest.mark.parametrize("seed", seeds())
def test_a_random_workflow_gives_what_cwltool_gives(user, seed):
    workflow = RandomWorkflow(seed, user.folder)
    report = user("run", "workflow.cwl", "inputs.json", "--outdir", "out")
    ours = json.loads((user.folder / "out" / "outputs.json").read_text())
    assert comparable(ours) == by_cwltool(user.folder)
    # One job for all of it would give the same, and prove nothing.
    assert {step["name"] for step in report["transformations"]} >= workflow.steps.keys()
    user("audit", report["id"])
