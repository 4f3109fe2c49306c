"""Plugins that do whatever a test has registered under their `script` argument."""

import time

from pydantic import BaseModel

from tsworkers.plugins import Workgraph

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
