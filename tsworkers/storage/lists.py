"""Lists of files as people and spreadsheets save them: a name to a line, or a table."""

import csv
import io
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tsworkers.model import limits, places
from tsworkers.model.cells import cell_value, column_name, number_in
from tsworkers.model.errors import BadRequest, suggest
from tsworkers.model.identity import Json
from tsworkers.storage.element import Element, Entry

_DELIMITERS = ",;\t|"
_IN_THOUSANDS = re.compile(r"\d{1,3}([,.'\s]\d{3})+")
_ROWS_BEFORE_HEADER = 20
# How .xlsx and .ods files start, and .xls files.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PLAIN_NUMBER = re.compile(r"-?(?=[\d.]{1,15}$)(0|[1-9]\d*)(\.\d+)?", re.ASCII)


@dataclass(frozen=True)
class Listed:
    line: int
    file: str
    values: Json

    @property
    def place(self) -> str:
        """The same for each of a row's columns, whichever of them is taken for the file."""
        return places.of_row(self.line, [cell_value(self.file), *self.values.values()])


def read_list(content: bytes, name: str, file_column: str | None) -> list[Listed]:
    """Parse a list of files. Column names are lower-cased, and cells are read with `cell_value`."""
    if content.startswith(_WORKBOOKS):
        raise BadRequest(
            f'{name} is a spreadsheet\'s workbook, not text. Save the sheet as "CSV UTF-8".'
        )
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise BadRequest(f'{name} is not UTF-8. Save it as "CSV UTF-8", or as UTF-8 text.')
    if file_column or name.lower().endswith((".csv", ".tsv")):
        return _table(text, name, column_name(file_column or "file"))
    lines = (line.strip() for line in io.StringIO(text, newline=None))
    return [
        Listed(number, line, {}) for number, line in enumerate(lines, 1) if line and line[0] != "#"
    ]


def _table(text: str, name: str, file_column: str) -> list[Listed]:
    delimiter, header_line, header = _header(text, name, file_column)
    if repeated := {column for column in header if column and header.count(column) > 1}:
        raise BadRequest(
            f"{name}, line {header_line}: the column '{repeated.pop()}' comes twice. Rename one."
        )
    listed = []
    for line, cells in _rows(text, name, delimiter):
        if line <= header_line or not any(cells) or list(map(column_name, cells)) == header:
            continue
        row = dict(zip(header, cells, strict=False))
        if any(cells[len(header) :]) or row.get(""):
            raise BadRequest(
                f"{name}, line {line}: a value has no column. Quote those that hold '{delimiter}'."
            )
        if not (file := row.pop(file_column, "")):
            raise BadRequest(
                f"{name}, line {line}: the column '{file_column}' is empty. Fill it, or remove the row."
            )
        if _IN_THOUSANDS.fullmatch(row.get("run", "")):
            raise BadRequest(
                f"{name}, line {line}: the run '{row['run']}' has a separator. "
                "Write it with digits alone."
            )
        values = {key: cell_value(cell) for key, cell in row.items() if cell}
        listed.append(Listed(line, file, values))
    return listed


def with_decimals_as_numbers(values: Json) -> Json:
    """Convert a row to the form that schema 0001 stored: `3.0` as 3, and `1.10` as 1.1."""
    return {
        key: number_in(value)
        if isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value)
        else value
        for key, value in values.items()
    }


def _header(text: str, name: str, file_column: str) -> tuple[str, int, list[str]]:
    """Find the header, which is the first row that has the file column, and its delimiter."""
    start = "".join(io.StringIO(text, newline="").readlines(2**16)[:_ROWS_BEFORE_HEADER])
    candidates = [
        (line, -len(cells), delimiter, list(map(column_name, cells)))
        for delimiter in _DELIMITERS
        for line, cells in _rows(start, name, delimiter)
    ]
    for line, _, delimiter, header in sorted(candidates):
        if file_column in header:
            return delimiter, line, header
    if not candidates:
        raise BadRequest(f"{name} is empty. It needs a header with the column '{file_column}'.")
    columns = min(candidates, key=lambda found: found[1])[3]
    raise BadRequest(
        f"{name} has no column '{file_column}'; set `file_column`. {suggest(file_column, columns)}"
    )


def _rows(text: str, name: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise BadRequest(f"{name}, line {reader.line_num}: {error}. Check the quotes.") from None


def read_list_at(
    element: Element, path: str, file_column: str | None, *, skip_missing: bool = False
) -> Iterator[tuple[Entry, Json]]:
    """The files that a stored list names, relative to itself, each with its other columns."""
    rows = read_rows_at(element, path, file_column, skip_missing=skip_missing)
    return ((entry, row.values) for entry, row in rows)


def read_rows_at(
    element: Element, path: str, file_column: str | None, *, skip_missing: bool = False
) -> Iterator[tuple[Entry, Listed]]:
    if (size := element.size(path)) is None or size > limits.LIST_BYTES:
        raise BadRequest(f"the list {path} is missing, or larger than {limits.LIST_BYTES} bytes.")
    for row in read_list(b"".join(element.read(path)), path, file_column):
        if entry := element.stat(
            posixpath.normpath(posixpath.join("/", posixpath.dirname(path), row.file))
        ):
            yield entry, row
        elif not skip_missing:
            raise BadRequest(
                f"{path}, line {row.line}: there is no file '{row.file}'. Names are relative to the list."
            )
