"""What an edge carries besides plain files, and the names under which it is delivered."""

import json
import os

import pytest

from tests.engine.dataflow.conftest import ALL, TELL, file_at, job
from tests.support.documents import integers

ONE = {"fwd": {"name": "Files", "args": {"glob": "a1f"}}}
JAVASCRIPT = {"requirements": {"InlineJavascriptRequirement": {}}}
FOLDER = job(
    'mkdir -p d/empty d/in; cp "$1" d/in/copy; printf "#!/bin/sh\\necho ran" > d/run; chmod +x d/run',
    outputs={"out": file_at("d", "Directory")},
    file="fwd",
)
ONTOLOGY = {"$schemas": ["http://example.org/formats.owl"]}


def value(type_, expression):
    return {"type": type_, "outputBinding": {"outputEval": expression}}


def test_a_directory_crosses_an_edge_whole(flow):
    script = 'echo $(cat "$1/in/copy") $("$1/run") $(ls "$1") > out'
    flow.run({"make": FOLDER, "use": job(script, folder=("Directory", "make/out"))})
    assert flow.results() == [f"{name} ran empty in run" for name in ("a1f", "z1f", "z2f")]


def test_a_directory_is_delivered_whole(flow):
    flow.run({"make": FOLDER}, fed=ONE)
    (folder,) = (flow.folder() / "out").iterdir()
    assert (folder / "in/copy").read_text() == "a1f\n"
    assert (folder / "empty").is_dir()
    assert os.access(folder / "run", os.X_OK)


def test_plain_values_are_paired_and_gathered(flow):
    outputs = {
        "twice": value("int", "$(2 * inputs.seed)"),
        "word": value("string", "w$(inputs.seed)"),
        "odd": value("boolean", "$(inputs.seed % 2 == 1)"),
    }
    steps = {
        "make": job("true", outputs=outputs, tool=JAVASCRIPT, seed=("int", "fwd")),
        "use": job(twice=("int", "make/twice"), odd=("boolean", "make/odd")),
        "all": job(used=("File[]", "use/out"), words=("string[]", "make/word"), packer=ALL),
    }
    flow.run(steps, fed={"fwd": integers(2)})
    assert flow.results() == ["used: twice: 0 twice: 2 odd: words: w0 w1"]


def test_a_record_brings_its_files_and_a_value_is_delivered_as_json(flow):
    record = {"type": "record", "fields": {"file": "File", "count": "int"}}
    made = {
        "type": record,
        "outputBinding": {"glob": "out", "outputEval": "$({file: self[0], count: 7})"},
    }
    read = {
        "type": "string",
        "outputBinding": {
            "glob": "out",
            "loadContents": True,
            "outputEval": "$(self[0].contents.trim() + inputs.given.count)",
        },
    }
    tool = JAVASCRIPT | {"arguments": ["$(inputs.given.file.path)"]}
    steps = {
        "make": job(outputs={"out": made}, tool=JAVASCRIPT, file="fwd"),
        "use": job(outputs={"out": read}, tool=tool, given=({"type": record}, "make/out")),
    }
    flow.run(steps, fed=ONE)
    assert list(map(json.loads, flow.results())) == ["a1f7"]


@pytest.mark.parametrize(
    ("made", "taken"),
    [(file_at("d", "Directory"), "File"), (value("int", "$(runtime.cores)"), "File")],
)
def test_an_edge_between_unlike_types_is_refused(flow, made, taken):
    steps = {"make": job(outputs={"out": made}, file="fwd"), "use": job(it=(taken, "make/out"))}
    said = f"type-mismatch: 'make/out' makes {made['type']}, but 'it' takes File."
    assert flow.refusal(steps) == said


def formats(asked, tool=None):
    telling = {"arguments": ["$(inputs.file.format)"]} | (tool or {})
    taken = {"type": "File"} | ({"format": asked} if asked else {})
    return {
        "make": job(outputs={"out": file_at("out", format="x:bam")}, file="fwd"),
        "use": job(TELL, tool=telling, file=(taken, "make/out")),
    }


@pytest.mark.parametrize(
    ("asked", "top"), [(None, None), (["x:sam", "x:bam"], None), ("x:alignment", ONTOLOGY)]
)
def test_a_file_keeps_its_format(flow, asked, top):
    flow.run(formats(asked), fed=ONE, top=top)
    assert flow.results() == ["http://example.org/bam a1f"]


def test_a_file_of_another_format_fails_its_job(flow):
    flow.run(formats("x:sam"), fed=ONE)
    assert "incompatible format" in flow.why("use")


@pytest.mark.parametrize("where", ["default", "inputs file"])
def test_a_constants_format_may_have_a_prefix(flow, where):
    taken = {"type": "File", "format": "x:fasta"}
    genome = {"class": "File", "location": "a1f", "format": "x:fasta"}
    inputs = flow.world.directory / "inputs.json"
    supplied = {
        "$namespaces": {"y": "http://example.org/"},
        "genome": genome | {"format": "y:fasta"},
    }
    inputs.write_text(json.dumps({} if where == "default" else supplied))
    top = {"inputs": {"genome": {"type": "File", "default": genome}}}
    document = flow.write({"index": job(genome=(taken, "genome"))}, top=top)
    flow.id = flow.world.client.submit(document, inputs, start=True).id
    flow.world.settle()
    assert flow.results() == ["a1f"]


def named(**templates):
    outputs = {
        name: {"type": "File[]", "outputSource": "copy/out", "dirac:Name": template}
        for name, template in templates.items()
    }
    return {"outputs": outputs}


def test_a_workgraph_output_is_named_without_editing_its_tool(flow):
    own = {"out": file_at("out") | {"dirac:Name": "own"}}
    flow.run({"copy": job(outputs=own, file="fwd")}, top=named(out="{sample}/{rev}.{basename}"))
    folder = flow.folder() / "out"
    assert {str(file.relative_to(folder)): file.read_text() for file in folder.glob("*/*")} == {
        f"{row[0]}/{row}r.out": f"{row}f\n" for row in ("a1", "z1", "z2")
    }


@pytest.mark.parametrize(
    ("templates", "said"),
    [({"out": "../up"}, "must be like"), ({"one": "a", "two": "b"}, "under two names")],
)
def test_a_bad_name_is_refused(flow, templates, said):
    refusal = flow.refusal({"copy": job(file="fwd")}, top=named(**templates))
    assert refusal.startswith("bad-value")
    assert said in refusal
