"""`validate`: every problem at once, each with its file, its line and a suggestion."""

import json
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from tests.support.documents import EXAMPLES
from tsworkers.compiler.bundling import gather
from tsworkers.compiler.compile import compile_bundle
from tsworkers.settings import load_settings

SHOUT = (EXAMPLES / "shout" / "shout.cwl").read_text()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLES / "shout", tmp_path / "shout")


def compiled(folder, content=SHOUT, *, backend="workers", inputs=None):
    (folder / "shout.cwl").write_bytes(content.encode() if isinstance(content, str) else content)
    return compile_bundle(gather(folder / "shout.cwl", inputs), load_settings(), backend=backend)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


FAULTS = [
    ("not-a-workgraph", "  dirac:Workgraph: {}", "  Other: {}", "class: Workflow", "Add that hint"),
    (
        "bare-step",
        "    hints:\n      dirac:Transformation: {}\n",
        "",
        "  upper:",
        "dirac:Transformation",
    ),
    ("cycle", "in: {texts: texts}", "in: {texts: merge/merged}", "  upper:", "upper -> merge"),
    (
        "driving-input",
        "packer: {",
        "driving_input: part\n        packer: {",
        "driving_input",
        "Did you mean 'parts'?",
    ),
    (
        "ambiguous-driving-input",
        "{name: FixedSize, args: {group_size: 20}}\n    run: merge.cwl\n    in: {parts: upper/upper}",
        "{name: ByPartner, args: {partner_input: more}}\n    run: merge.cwl\n    in: {parts: upper/upper, more: texts}",
        "dirac:Transformation:\n",
        "parts, more",
    ),
    (
        "orphan-output",
        "outputSource: merge/merged",
        "outputSource: upper/upper",
        "out: [merged]",
        "Deliver it",
    ),
    ("unknown-source", "upper/upper", "uper/upper", "uper/upper", "Did you mean 'upper/upper'?"),
    (
        "unknown-source",
        "dirac:Workgraph: {}",
        "dirac:Workgraph: {data_management: [{operation: remove, files: uper/upper}]}",
        "uper/",
        "Did you mean",
    ),
    (
        "scatter",
        "    run: upper.cwl",
        "    scatter: texts\n    run: upper.cwl",
        "scatter",
        "under `run`",
    ),
    ("when", "    run: upper.cwl", "    when: $(true)\n    run: upper.cwl", "when", "under `run`"),
    ("unreadable-run", "merge.cwl", "absent.cwl", "absent.cwl", "No such file"),
    (
        "unreadable-run",
        "merge.cwl",
        "http://127.0.0.1:9/merge.cwl",
        "http:",
        "URLs are not fetched",
    ),
    ("unknown-plugin", "FixedSize", "FixSize", "FixSize", "Did you mean 'FixedSize'?"),
    (
        "unknown-argument",
        "group_size: 20",
        "group_size: 20, grop_size: 1",
        "grop",
        "Did you mean 'group_size'?",
    ),
    ("bad-argument", "group_size: 20", "group_size: 0", "group_size", "greater than 0"),
    ("unknown-field", "packer:", "paker:", "paker", "Did you mean 'packer'?"),
    ("unknown-field", "dirac:Feeder", "dirac:Feder", "dirac:Feder", "Did you mean 'dirac:Feeder'?"),
    (
        "unknown-field",
        "    out: [merged]",
        "    out: [merged]\n    lable: x",
        "lable",
        "Did you mean 'label'?",
    ),
    ("unknown-input", "{parts: upper", "{part: upper", "{part:", "Did you mean 'parts'?"),
    ("syntax", "    run: merge.cwl", "\trun: merge.cwl", "\t", "never tabs"),
    ("syntax", "id: shout", "id: shout\nid: again", "id: again", "also on line"),
]


@pytest.mark.parametrize(("rule", "old", "new", "at", "said"), FAULTS)
def test_each_fault_has_its_rule_line_and_remedy(folder, rule, old, new, at, said):
    text = SHOUT.replace(old, new)
    workgraph, problems = compiled(folder, text)
    (problem,) = (problem for problem in problems if problem.rule == rule)
    assert (workgraph, problem.file, problem.line) == (
        None,
        str(folder / "shout.cwl"),
        line_of(text, at),
    )
    assert said in problem.message


def test_a_feeder_that_finds_nothing_is_refused_at_submission(folder, world, cli):
    (folder / "shout.cwl").write_text(text := SHOUT.replace("data/*.txt", "data/*.csv"))
    (problem,) = cli("submit", folder / "shout.cwl", "--json", status=2)[0]["problems"]
    assert (problem["rule"], problem["line"]) == ("no-input", line_of(text, "dirac:Feeder"))
    assert "matches no file" in problem["message"]


def test_every_problem_is_reported_at_once_with_exit_status_2(folder, cli):
    (folder / "shout.cwl").write_text(
        SHOUT.replace("FixedSize", "Nope")
        .replace("upper.cwl", "no.cwl")
        .replace("merge/merged", "x/y")
    )
    report, _ = cli("validate", folder / "shout.cwl", "--json", status=2)
    assert {problem["rule"] for problem in report["problems"]} == {
        "unknown-plugin",
        "unreadable-run",
        "unknown-source",
        "orphan-output",
    }
    assert report["problems"][0].keys() == {"rule", "severity", "message", "file", "line"}


@pytest.mark.parametrize(
    ("rule", "old", "new", "line"),
    [
        ("invalid-run", "stdout:", "stdot:", 6),
        ("missing-executable", "cat", "no-such-program", None),
        ("missing-input", "inputs:", "inputs:\n  level: int", None),
        ("type-mismatch", "'File[]', input", "File, input", None),
    ],
)
def test_faults_of_a_tool(folder, rule, old, new, line):
    tool = folder / "merge.cwl"
    tool.write_text(tool.read_text().replace(old, new))
    (problem,) = compiled(folder)[1]
    assert problem.rule == rule
    assert line is None or (problem.file, problem.line) == (str(tool), line)


def test_what_can_be_supplied_later_is_only_a_warning_to_validate(folder):
    text = SHOUT.replace("inputs:", "inputs:\n  level: int").replace(
        "{texts: texts}", "{texts: texts, level: level}"
    )
    text = text.replace(
        "dirac:Transformation: {}",
        "dirac:Transformation: {requirements_template: {output_storage: tape}}",
    )
    (folder / "upper.cwl").write_text(
        (folder / "upper.cwl").read_text().replace("inputs:", "inputs:\n  level: int")
    )
    for backend, severity in ((None, "warning"), ("workers", "error")):
        assert {(p.rule, p.severity) for p in compiled(folder, text, backend=backend)[1]} == {
            ("missing-input", severity),
            ("unknown-storage", severity),
        }


def essence(workgraph):
    return [
        (m.name, m.feeder, m.definition.packer, m.definition.outputs, m.producers)
        for m in workgraph.transformations
    ], workgraph.definition


def as_json(text, **options):
    return json.dumps(YAML(typ="safe").load(text), **options)


FORMS = {
    "a byte order mark": lambda: "\ufeff" + SHOUT,
    "CRLF": lambda: SHOUT.replace("\n", "\r\n"),
    "JSON": lambda: as_json(SHOUT),
    "JSON with tabs": lambda: as_json(SHOUT, indent="\t"),
    "another prefix": lambda: SHOUT.replace("dirac:", "d:"),
    "full IRIs": lambda: SHOUT.replace("dirac:W", "https://diracgrid.org/cwl#W").replace(
        "dirac:F", "https://diracgrid.org/cwl#F"
    ),
    "hints as a list": lambda: SHOUT.replace(
        "dirac:Transformation:\n", "- class: dirac:Transformation\n"
    ),
    "a hint with no value": lambda: SHOUT.replace(": {}", ":"),
    "an unquoted version": lambda: SHOUT.replace(
        "dirac:Workgraph: {}", "dirac:Workgraph: {schema_version: 1.0}"
    ),
    "anchors": lambda: SHOUT.replace("type: File[]", "type: &files File[]").replace(
        "type: 'File[]'", "type: *files"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_document_as_people_save_it_compiles_like_a_clean_one(folder, form):
    clean, _ = compiled(folder)
    workgraph, problems = compiled(folder, FORMS[form]())
    assert (problems, essence(workgraph)) == ([], essence(clean))


def test_a_packed_document_compiles_like_the_plain_one(folder):
    clean, _ = compiled(
        folder, SHOUT.replace("dirac:Workgraph: {}", "dirac:Workgraph: {type: Test}")
    )
    packed = subprocess.run(
        [sys.executable, "-m", "cwltool", "--pack", folder / "shout.cwl"],
        capture_output=True,
        check=True,
    ).stdout
    (folder / "upper.cwl").unlink()
    workgraph, problems = compiled(folder, packed)
    assert (problems, essence(workgraph), workgraph.name, workgraph.type) == (
        [],
        essence(clean),
        "shout",
        "Test",
    )


def test_a_comment_in_a_tool_does_not_make_it_another_process(folder):
    before, _ = compiled(folder)
    (folder / "merge.cwl").write_text("# Joins files.\n" + (folder / "merge.cwl").read_text())
    assert compiled(folder)[0].fingerprint == before.fingerprint


LAUGHS = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]\n"
    for a, b in zip("abcdefghijk", "bcdefghijkl", strict=True)
)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (LAUGHS, "with aliases expanded"),
        ("&a [*a]", "nested more than"),
        ("[" * 100_000, "nested more than"),
        ("#" * 2_000_000, "larger than"),
        ("{$import: shout.cwl}", "in a circle"),
        (SHOUT.encode("utf-16"), "Save it as UTF-8"),
        ("", "holds no CWL document"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_past_a_limit_it_refuses_with_the_limit(folder, content, said):
    (problem,) = compiled(folder, content)[1]
    assert said in problem.message


def test_a_server_reads_no_file_that_a_document_names(folder):
    (folder / "secret.yml").write_text("hunter2: [")
    tool = folder / "merge.cwl"
    tool.write_text(tool.read_text() + f"doc: {{$include: '{(folder / 'secret.yml').as_uri()}'}}\n")
    settings = load_settings().model_copy(update={"local": False})
    rules = {
        problem.rule: problem.message
        for problem in compile_bundle(gather(folder / "shout.cwl"), settings, backend="workers")[1]
    }
    assert rules.keys() == {"invalid-run", "no-input"}
    assert "reads files only from its storage elements" in rules["no-input"]
