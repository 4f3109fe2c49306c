"""A table's cells keep their text, and whatever wants a number reads the number in them."""

import uuid
import zipfile

from tests.support.documents import plugin, step

SHEET = plugin("Files", list="sheet.csv")


def given(**types):
    """A tool that is given these descriptor values after its files."""
    return {
        "inputs": {
            key: {
                "type": type_,
                "dirac:ParcelValue": f"descriptor.{key}",
                "inputBinding": {"position": 2},
            }
            for key, type_ in types.items()
        }
    }


def test_samples_that_are_one_number_stay_apart_and_keep_their_names(user):
    user.texts(4)
    samples = ["3", "3.0", "1.10", "3"]
    rows = "".join(f"{sample},data/{n:04}.txt\n" for n, sample in enumerate(samples))
    (user.folder / "sheet.csv").write_text(f"Sample,File\n{rows}")
    named = {
        "outputs": {
            "out": {
                "type": "File",
                "outputBinding": {"glob": "out.txt"},
                "dirac:Name": "{Sample}.txt",
            }
        }
    }
    script = 'for f; do [ -f "$f" ] && cat "$f" || echo "$f"; done | xargs > out.txt'
    merge = step(
        "a", script, tool=given(Sample="string") | named, packer=plugin("ByKey", keys=["Sample"])
    )
    w = user.run(SHEET, merge)
    assert {file.name: file.read_text() for file in (user.folder / "out/a").iterdir()} == {
        "3.txt": "line 0 line 3 3\n",
        "3.0.txt": "line 1 3.0\n",
        "1.10.txt": "line 2 1.10\n",
    }
    for sample, count in {"3": 2, "3.0": 1, "1.10": 1, "1.1": 0}.items():
        assert len(user("inputs", "list", f"{w}/a", "--where", f"Sample={sample}")) == count


def test_a_numeric_input_gets_the_number_in_a_cell(user):
    user.texts(1)
    (user.folder / "sheet.csv").write_text("file,energy,id,run\ndata/0000.txt,6.80,12345,0099\n")
    tool = given(energy="float", id="string", run="int")
    user.run(SHEET, step("a", 'shift; echo "$@" > out.txt', tool=tool))
    assert user.lines("a") == ["6.8 12345 99"]


def test_a_query_reads_the_numbers_in_runs_and_energies(user):
    runs, dataset = ["0098", "0099", "100", "1000.0", "01001"], str(uuid.uuid4())
    user.texts(len(runs))
    rows = "".join(f"data/{n:04}.txt,{run},6.80\n" for n, run in enumerate(runs))
    (user.folder / "files.csv").write_text(f"file,run,energy\n{rows}")
    user("files", "add", "--csv", "files.csv", "--meta", f"dataset={dataset}")
    user.run(plugin("Query", dataset=dataset, energy=6.8, start_run=99, end_run=1000), step("a"))
    assert user.lines("a") == ["line 1", "line 2", "line 3"]
    (found,) = user("files", "list", user.data, "--meta", f"dataset={dataset}", "--meta", "run=99")
    assert found["metadata"]["run"] == "0099"


def test_a_workbook_is_refused_by_name(user):
    with zipfile.ZipFile(user.folder / "sheet.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    user("run", user.write(plugin("Files", list="sheet.xlsx"), step("a")), status=2)
    assert (
        'sheet.xlsx is a spreadsheet\'s workbook, not text. Save the sheet as "CSV UTF-8"'
        in user.said
    )
