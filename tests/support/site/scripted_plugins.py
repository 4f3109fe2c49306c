"""Plugins that do whatever a test has registered under their `script` argument."""

import time

from pydantic import BaseModel

from tsworkers.plugins import (
    ActionResult,
    NoMoreInputs,
    ReadsStreams,
    SetFeederState,
    SignOff,
    Verdict,
    Workgraph,
    WorkgraphView,
)

BUILT_IN = {"hang": lambda **_: time.sleep(3600)}
SCRIPTS = dict(BUILT_IN)


class Args(BaseModel):
    script: str


def feeder(*, feeder_args: Args, feeder_state, scouting):
    return SCRIPTS[feeder_args.script](state=feeder_state, scouting=scouting)


def packer(*, packer_args: Args, inputs, flush):
    return SCRIPTS[packer_args.script](inputs=inputs, flush=flush)


def hook(*, hook_args: Args, hook_state):
    return SCRIPTS[hook_args.script](state=hook_state)


def failure_hook(*, hook_args: Args, failed_inputs):
    return SCRIPTS[hook_args.script](failed=failed_inputs)


def action(*, action_args: Args, action_state, workgraph: Workgraph):
    return SCRIPTS[action_args.script](state=action_state, workgraph=workgraph)


def follow(*, feeder_args: ReadsStreams, feeder_state, view: WorkgraphView):
    """A third party's reader of another workgraph's output."""
    ended = all(map(view.stream_ended, feeder_args.sources))
    bookmarks = dict(feeder_state)
    for source in feeder_args.sources:
        for number, entry in view.stream(source, after=bookmarks.get(source, 0)):
            yield entry
            bookmarks[source] = number
    yield SetFeederState(bookmarks)
    if ended:
        yield NoMoreInputs()


def countersign(*, action_args: SignOff):
    """A third party's sign-off."""
    return Verdict(ActionResult.FAILED, "waiting for a second signature")
