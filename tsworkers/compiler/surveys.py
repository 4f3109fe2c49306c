"""What a feeder is going to find, where its arguments can tell in advance."""

from typing import NamedTuple

from tsworkers.model.errors import NoInput
from tsworkers.model.versions import Existing, existing
from tsworkers.storage import Storage


class Survey(NamedTuple):
    digest: str | None = None
    expected: list[Existing] | None = None
    # If it finds nothing and should: what to tell the user.
    empty: str | None = None


def survey(args: object, storage: Storage) -> Survey:
    try:
        digest = args.survey(storage) if hasattr(args, "survey") else None
    except NoInput as error:
        return Survey("nothing", empty=str(error))
    if not hasattr(args, "expected"):
        return Survey(digest)
    return Survey(digest, [existing(i.lfn, i.lfn_size, i.replica) for i in args.expected(storage)])
