"""Checking the files that a job reads, before it runs and after."""

from collections.abc import Collection, Mapping

from tsworkers.model.jobs import Outcome
from tsworkers.model.versions import Restamp, Version
from tsworkers.storage import Storage, versions
from tsworkers.storage.versions import Changed, Found

# An LFN, and a secondary file's name or else "".
Key = tuple[str, str]


class FilesChanged(Exception):
    def __init__(self, faults: dict[str, str]) -> None:
        """`faults` says what is wrong with each, in words that go after its LFN."""
        self.faults = faults

    def blame(self, outcome: Outcome) -> None:
        lfn, fault = next(iter(self.faults.items()))
        outcome.fail(f"an input file {fault}")
        outcome.changed, outcome.log_tail = self.faults, f"{lfn} {fault}"


class Checks:
    def __init__(
        self, storage: Storage, files: Mapping[str, Version], preferred: Collection[str] = ()
    ) -> None:
        self._storage = storage
        self._files = files
        self._preferred = preferred
        self._found: dict[Key, Found] = {}

    def __getitem__(self, key: Key) -> Found:
        return self._found[key]

    def before(self) -> None:
        """Find a sound replica of each file. Raises FilesChanged, with all that have none."""
        faults = {}
        for lfn, version in self._files.items():
            for name, part in [("", version), *version.secondary.items()]:
                try:
                    self._found[lfn, name] = versions.find(self._storage, part, self._preferred)
                except Changed as error:
                    faults[lfn] = _fault(name, error)
                    break
        if faults:
            raise FilesChanged(faults)

    def after(self, keys: Collection[Key]) -> None:
        faults = {}
        for lfn, name in keys:
            try:
                self._found[lfn, name].check_again()
            except Changed as error:
                faults[lfn] = _fault(name, error)
        if faults:
            raise FilesChanged(faults)

    def try_another(self, key: Key) -> None:
        """The replica that was found turned out damaged as it was copied."""
        version, bad = self._found[key][:2]
        rest = version.model_copy(update={"replicas": [r for r in version.replicas if r != bad]})
        try:
            self._found[key] = versions.find(self._storage, rest, self._preferred)
        except Changed:
            raise FilesChanged(
                {key[0]: _fault(key[1], versions.other_bytes(version, bad))}
            ) from None

    def has_secondary(self, lfn: str, name: str) -> bool:
        """One that an expression names is not on record until a job has found it."""
        if (lfn, name) not in self._found:
            primary = self._files[lfn].original or self._found[lfn, ""].location
            if primary.storage in self._storage and (
                found := versions.find_beside(self._storage, primary, name)
            ):
                self._found[lfn, name] = found
        return (lfn, name) in self._found

    @property
    def restamps(self) -> list[Restamp]:
        return list(filter(None, (found.restamp for found in self._found.values())))

    def report(self, outcome: Outcome) -> None:
        """Add what the record lacks."""
        outcome.restamps += self.restamps
        for (lfn, name), found in self._found.items():
            if name and name not in self._files[lfn].secondary:
                outcome.secondary.setdefault(lfn, {})[name] = found.version


def _fault(secondary: str, error: Changed) -> str:
    return f"has a secondary file that {error}" if secondary else str(error)
