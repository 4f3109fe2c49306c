"""The names under which outputs are delivered."""

import re
from pathlib import PurePosixPath

from tsworkers.model.cells import value_of
from tsworkers.model.identity import Json

# File systems allow 255 bytes, and a number must fit too.
_LONGEST_STEM_BYTES = 180
_LONGEST_VALUE = 60


def numbered(name: str, number: str) -> str:
    """Insert a number before a name's first dot, so that `a.bam` and `a.bam.bai` stay a pair."""
    folder, slash, file = name.rpartition("/")
    rest, dot, suffixes = file[1:].partition(".")
    stem = (file[0] + rest).encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    return f"{folder}{slash}{stem}-{number}{dot}{suffixes}"


def is_template(template: str) -> bool:
    return len(template) < _LONGEST_STEM_BYTES and not {"", ".", ".."} & set(template.split("/"))


def from_template(template: str, basename: str, values: Json) -> str:
    """Fill in a `dirac:Name` template. A value can neither add a folder nor climb out of one."""
    path = PurePosixPath(basename)
    own = {"basename": basename, "nameroot": path.stem, "nameext": path.suffix}

    def filled(match: re.Match[str]) -> str:
        key = match[1]
        found = value_of(values, key)
        value = f"no-{key}" if found is None else str(found)[:_LONGEST_VALUE]
        return own.get(key, value).replace("/", "_")

    parts = re.sub(r"\{([^{}/]+)\}", filled, template).split("/")
    return "/".join("_" if part in ("", ".", "..") else part for part in parts)


def secondary_name(primary: str, pattern: str) -> str:
    """Apply a `secondaryFiles` pattern to a name. As in CWL, each leading caret removes an extension."""
    suffix = pattern.lstrip("^")
    return primary.rsplit(".", len(pattern) - len(suffix))[0] + suffix


def renamed_with(secondary: str, primary: str, new_primary: str) -> str | None:
    """Return a secondary file's name once its primary is renamed, or None if they are unrelated."""
    folder, slash, file = new_primary.rpartition("/")
    for carets in ("^" * count for count in range(primary.count(".") + 1)):
        stem = secondary_name(primary, carets)
        if stem and secondary.startswith(stem):
            return folder + slash + secondary_name(file, carets + secondary.removeprefix(stem))
    return None
