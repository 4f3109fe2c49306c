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
        CLEAN.replace(",1\n", ",1.0\n"),
        "My samples\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_table_gives_the_same_rows(text):
    assert [(row.file, row.values) for row in read_list(text.encode(), "list.csv", None)] == ROWS


def test_a_decimal_is_a_number_so_that_a_range_can_match_it():
    (row,) = read_list(b"file,energy,id\na,6.80,12345678901234567", "list.csv", None)
    assert row.values == {"energy": 6.8, "id": "12345678901234567"}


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
        (b"file,version\na,1.1\nb,1.10", "line 3: '1.1' and '1.10' .* are one number"),
        (b"", "is empty"),
    ],
)
def test_what_is_ambiguous_gets_a_message_that_names_the_cause(content, said):
    with pytest.raises(BadRequest, match=said):
        read_list(content, "list.csv", None)
