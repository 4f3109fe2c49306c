"""The feeder of the files that another input's files were made from."""

from collections.abc import Iterator
from itertools import islice

from pydantic import Field

from tsworkers.plugins import (
    Catalogue,
    FeederProposal,
    Input,
    Json,
    NoMoreInputs,
    SetFeederState,
    Strict,
    WorkgraphView,
    pages,
)


class AncestorsArgs(Strict):
    of: str = Field(description="Another fed input of the workgraph.")
    file_type: str | None = Field(None, description="Default: the files that they first came from.")


def ancestors(
    *,
    feeder_args: AncestorsArgs,
    feeder_state: Json,
    replay_to: Json | None,
    view: WorkgraphView,
    catalogue: Catalogue,
) -> Iterator[FeederProposal]:
    """The ancestors of another input's files."""
    source = view.stream_of_input(feeder_args.of)
    ended = view.stream_ended(source)
    after = feeder_state.get("number", 0)
    entries = view.stream(source, after)
    if replay_to is not None:
        entries = islice(entries, max(replay_to.get("number", 0) - after, 0))
    for page in pages(entries):
        lfns = [entry.lfn for _, entry in page]
        for found in ancestors_of_type(catalogue, lfns, feeder_args.file_type).values():
            yield from found
        yield SetFeederState({"number": page[-1][0]})
    if ended or replay_to is not None:
        yield NoMoreInputs()


def ancestors_of_type(
    catalogue: Catalogue, lfns: list[str | None], file_type: str | None
) -> dict[str, list[Input]]:
    return {
        lfn: [
            Input(file.lfn, file.descriptor, file.size)
            for file in found
            if file.lfn != lfn and file_type in (None, file.metadata.get("file_type"))
        ]
        for lfn, found in catalogue.ancestors(lfns, roots_only=file_type is None).items()
    }
