"""The feeder of every step that consumes another member's stream."""

from collections.abc import Iterator

from pydantic import Field

from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json
from tsworkers.model.proposals import FeederProposal, NoMoreInputs, SetFeederState
from tsworkers.ports import WorkgraphView

BOOKMARK_EVERY = 1000


class EdgeArgs(Strict):
    sources: list[str] = Field(min_length=1, description="Each as step/output.")


def edge(
    *, feeder_args: EdgeArgs, feeder_state: Json, replay_to: Json | None, view: WorkgraphView
) -> Iterator[FeederProposal]:
    """The files that upstream members produce, as they appear."""
    # Asked before reading, so that an entry added in between cannot be left behind.
    ended = all(view.stream_ended(source) for source in feeder_args.sources)
    bookmarks = dict(feeder_state)
    for source in feeder_args.sources:
        for number, entry in view.stream(source, after=bookmarks.get(source, 0)):
            if replay_to is not None and number > replay_to.get(source, 0):
                break
            yield entry
            bookmarks[source] = number
            if number % BOOKMARK_EVERY == 0:
                yield SetFeederState(dict(bookmarks))
    yield SetFeederState(bookmarks)
    if ended or replay_to is not None:
        yield NoMoreInputs()
