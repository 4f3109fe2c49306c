"""File lists as people really save them."""

import pytest

from tsworkers.model.errors import BadRequest
from tsworkers.storage.lists import read_list

CLEAN = "file,sample,run\na b.txt,007,1\nc.txt,é,2\n"
ROWS = [("a b.txt", {"sample": "007", "run": 1}), ("c.txt", {"sample": "é", "run": 2})]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("file,sample,run", "File,SAMPLE, Run "),
        CLEAN.replace("c.txt", '"c.txt"'),
        "My samples\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_table_gives_the_same_rows(text):
    assert [(row.file, row.values) for row in read_list(text.encode(), "list.csv", None)] == ROWS


@pytest.mark.parametrize("cell", ["3", "-3", "0", "6.8", "-0.25", "123456789012345"])
def test_a_cell_that_prints_back_the_same_is_a_number(cell):
    (row,) = read_list(f"file,x\na,{cell}".encode(), "list.csv", None)
    assert (type(row.values["x"]) in (int, float), str(row.values["x"])) == (True, cell)


@pytest.mark.parametrize(
    "cell", ["3.0", "1.10", "0099", "-0", "+3", "1e3", ".5", "1_0", "nan", "٣", "12345678901234567"]
)
def test_any_other_cell_stays_as_it_was_typed(cell):
    (row,) = read_list(f"file,x\na,{cell}".encode(), "list.csv", None)
    assert row.values == {"x": cell}


def test_a_text_list_has_a_name_on_each_line():
    assert [
        row.file
        for row in read_list(b"\xef\xbb\xbf# mine\r\na, b.txt \r\n\r\nc.txt", "list.txt", None)
    ] == ["a, b.txt", "c.txt"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.replace("file,", "files,").encode(), "no column 'file'.*Did you mean 'files'"),
        (CLEAN.replace("run", "Sample").encode(), "line 1: the column 'sample' comes twice"),
        (CLEAN.replace("007", "0,7").encode(), "line 2: a value has no column"),
        (CLEAN.replace("c.txt", "").encode(), "line 3: the column 'file' is empty"),
        (b"file;run\na;285.000", "line 2: the run '285.000' has a separator"),
        (b"PK\x03\x04\x14\x00", "workbook.*CSV UTF-8"),
        (b"", "is empty"),
    ],
)
def test_what_is_ambiguous_gets_a_message_that_names_the_cause(content, said):
    with pytest.raises(BadRequest, match=said):
        read_list(content, "list.csv", None)
