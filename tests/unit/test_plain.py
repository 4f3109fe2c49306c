"""Which steps of a plain workflow are spread, and what `validate` says of the others."""

import json

import pytest

from tests.support.plain_workflows import write_workflow
from tsworkers.compiler.bundling import gather
from tsworkers.compiler.compile import compile_bundle
from tsworkers.cwl.load import load
from tsworkers.cwl.run import run as run_process
from tsworkers.model.definition import Process
from tsworkers.settings import load_settings

TOOL = {
    "class": "CommandLineTool",
    "baseCommand": "true",
    "inputs": {"a": "Any?", "b": "Any?"},
    "outputs": {"list": "File[]", "perhaps": "File[]?"},
}
VALUES = {
    "two": [1, 2],
    "pair": [3, 4],
    "three": [1, 2, 3],
    "folders": [{"class": "Directory", "path": "."}],
}


def step(method=None, run=TOOL, **links):
    scatter = {"scatter": list(links)} if links else {}
    how = {"scatterMethod": method} if method else {}
    return {"run": run, "in": links, "out": list(run["outputs"]), **scatter, **how}


def compiled(folder, second, values=VALUES):
    inputs = dict.fromkeys(VALUES, "Any[]")
    write_workflow(folder, inputs, {"first": step(), "second": second}, {}, values)
    bundle = gather(folder / "workflow.cwl", folder / "inputs.json")
    return compile_bundle(bundle, load_settings(), backend="workers")


@pytest.mark.parametrize(
    ("second", "jobs"),
    [
        (step(a="three"), 3),
        (step("dotproduct", a="two", b="pair"), 2),
        (step("flat_crossproduct", a="two", b="three"), 6),
    ],
)
def test_a_scatter_over_inputs_has_an_input_for_each_job(tmp_path, second, jobs):
    workgraph, problems = compiled(tmp_path, second)
    assert problems == []
    spread = next(each for each in workgraph.transformations if each.name == "second")
    assert len(spread.feeder.args["elements"]) == jobs


def test_a_scatter_over_a_steps_array_reads_its_stream(tmp_path):
    workgraph, problems = compiled(tmp_path, step(a="first/list"))
    assert problems == []
    spread = workgraph.transformations[-1]
    assert (spread.feeder.args, spread.definition.packer.name) == (
        {"sources": ["first/list"]},
        "PerInput",
    )


NESTED = {
    "class": "Workflow",
    "inputs": {"a": "Any"},
    "outputs": {},
    "steps": {"inner": step(a="a")},
}
IN_PLACE = TOOL | {"requirements": {"InplaceUpdateRequirement": {"inplaceUpdate": True}}}


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (step(a="first/perhaps"), "'second' runs as one job, as the type of 'first/perhaps'"),
        (step("dotproduct", a="two", b="first/list"), "not known to be of one length"),
        (step(a={"source": ["two", "pair"], "linkMerge": "merge_flattened"}), "merged or picked"),
        (step(a={"default": [1]}), "the default of 'a'"),
        (step(a="folders"), "has a Directory"),
        (step("nested_crossproduct", a="two", b="three"), "a job for each element of 'a'"),
        (step(run=NESTED, a="two"), "the scatters inside step 'second' are not spread"),
        (step(run=IN_PLACE), "the workflow runs as one job, as a step updates files in place"),
    ],
)
def test_what_is_not_spread_is_a_warning_with_its_reason(tmp_path, second, said):
    workgraph, (problem,) = compiled(tmp_path, second)
    assert workgraph
    assert (problem.rule, problem.severity) == ("one-job", "warning")
    assert said in problem.message


@pytest.mark.parametrize(
    ("second", "values", "rule"),
    [
        (step(a="two"), VALUES | {"pair": None}, "missing-input"),
        (step(a="two"), VALUES | {"pair": 3}, "type-mismatch"),
        (step(a="nowhere"), VALUES, "invalid-run"),
        (step(a="two"), VALUES | {"pair": {"$import": "more.json"}}, "unsupported"),
    ],
)
def test_what_cannot_run_as_cwltool_would_run_it_is_refused(tmp_path, second, values, rule):
    (tmp_path / "more.json").write_text(json.dumps([1]))
    workgraph, problems = compiled(tmp_path, second, values)
    assert workgraph is None
    assert rule in {problem.rule for problem in problems}


def test_a_loaded_tool_takes_a_record_for_any_after_it_took_a_file(tmp_path):
    tool = TOOL | {"cwlVersion": "v1.2", "inputs": {"a": "Any"}, "outputs": {}}
    process = load(
        Process(entry="tool.cwl#", files={"tool.cwl": json.dumps(tool).encode()}), tmp_path
    )
    file = {"class": "File", "location": (tmp_path / "tool.cwl").as_uri()}
    for value in (file, {"n": 1}, [1], "text"):
        result = run_process(process, {"a": value}, tmp_path, lambda _: 0)
        assert result.succeeded, result.errors
