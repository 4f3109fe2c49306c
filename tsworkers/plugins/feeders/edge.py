"""The feeder of every transformation that consumes another one's stream."""

from collections.abc import Iterator

from pydantic import Field, NonNegativeInt

from tsworkers.plugins import (
    PAGE,
    FeederProposal,
    Json,
    NoMoreInputs,
    ReadsStreams,
    SetFeederState,
    WorkgraphView,
    places,
)


class EdgeArgs(ReadsStreams):
    allow_empty: bool = Field(False, description="Whether another workgraph's output may be.")
    scouting_files: NonNegativeInt = Field(10, description="Of another workgraph's output.")


def edge(
    *,
    feeder_args: EdgeArgs,
    feeder_state: Json,
    scouting: bool,
    replay_to: Json | None,
    view: WorkgraphView,
) -> Iterator[FeederProposal]:
    """The files that upstream transformations produce, as they appear."""
    # Asked before reading, so that an entry added in between cannot be left behind.
    ended = all(view.stream_ended(source) for source in feeder_args.sources)
    bookmarks, sampling = dict(feeder_state), scouting and feeder_args.workgraph
    union = len(feeder_args.sources) > 1
    for position, source in enumerate(feeder_args.sources):
        for number, entry in view.stream(source, after=bookmarks.get(source, 0)):
            if replay_to is not None and number > replay_to.get(source, 0):
                break
            if sampling and sum(bookmarks.values()) >= feeder_args.scouting_files:
                ended = True
                break
            if union and entry.place:
                entry.place = places.of_source(position, entry.place)
            yield entry
            bookmarks[source] = number
            if number % PAGE == 0:
                yield SetFeederState(dict(bookmarks))
    yield SetFeederState(bookmarks)
    if ended or replay_to is not None:
        yield NoMoreInputs()
