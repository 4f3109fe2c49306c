"""What a user, or bad luck, does between two revisions. Each returns what it did, if anything."""

import os
from dataclasses import replace

from tests.revisions import graphs
from tsworkers.model.requests import Withdrawal

SAMPLES = ["x", "y", "z"]


def edit_tool(campaign):
    step = campaign.dice.choice(campaign.graph.steps)
    campaign.graph.change(step, tool=1 - step.tool)
    return step.name


def edit_constant(campaign):
    step = campaign.dice.choice(campaign.graph.steps)
    campaign.graph.change(step, constant=1 - step.constant)
    return step.name


def edit_packer(campaign):
    for step in _one(campaign, (step for step in campaign.graph.steps if step.kind == "fixed")):
        campaign.graph.change(step, size=5 - step.size)
        return step.name
    return None


def edit_what_does_not_count(campaign):
    step, dice = campaign.dice.choice(campaign.graph.steps), campaign.dice
    trait = dice.choice(["cosmetic", "cosmetic", "also_delivered", "removed", "replicated"])
    old = getattr(step, trait)
    campaign.graph.change(
        step, **{trait: old ^ dice.randint(1, 7) if trait == "cosmetic" else not old}
    )
    return f"{step.name} {trait}"


def undo(campaign):
    """Go back to the steps of an earlier document."""
    earlier = campaign.dice.choice(campaign.runs)
    campaign.graph = replace(campaign.graph, steps=list(earlier.graph.steps))
    return f"to that of run {campaign.runs.index(earlier)}"


def add_step(campaign):
    name = f"s{next(campaign.numbers)}"
    step = graphs.draw_step(campaign.dice, campaign.graph, name, plain=campaign.real)
    campaign.graph.steps.append(step)
    return step


def drop_step(campaign):
    return campaign.graph.steps.pop().name if len(campaign.graph.steps) > 1 else None


def recalibrate(campaign):
    campaign.calibrate()
    return campaign.calibration


def add_input(campaign):
    if campaign.graph.feeder != "Files":
        campaign.graph.seeds += campaign.dice.randint(1, 3)
        return campaign.graph.seeds
    if campaign.unlisted and campaign.dice.random() < 0.6:
        path, sample = campaign.unlisted.popitem()
    else:
        path = campaign.directory / f"{campaign.dice.choice('fg')}{next(campaign.numbers)}.txt"
        sample = campaign.dice.choice(SAMPLES)
        campaign.write_file(path)
    campaign.listed[path] = sample
    return path.name


def remove_input(campaign):
    if len(fed := campaign.fed()) < 2:
        return None
    if campaign.graph.feeder != "Files":
        campaign.graph.seeds -= 1
        return campaign.graph.seeds
    name = campaign.dice.choice(list(fed)).name
    path = next(path for path in campaign.listed if str(path) == name)
    campaign.unlisted[path] = campaign.listed.pop(path)
    return path.name


def change_file(campaign):
    for path in _one(campaign, campaign.listed):
        campaign.write_file(path)
        return path.name
    return None


def change_sample(campaign):
    for path in _one(campaign, campaign.listed):
        campaign.listed[path] = campaign.dice.choice(SAMPLES)
        return path.name
    return None


def move_row(campaign):
    for path in _one(campaign, campaign.listed):
        campaign.listed[path] = campaign.listed.pop(path)
        return path.name
    return None


def withdraw_input(campaign):
    known = {item.name for run in campaign.runs for item in run.fed}
    if campaign.graph.feeder != "Files" or len(fed := campaign.fed()) < 2:
        return None
    return _withdraw(campaign, [item.name for item in fed if item.name in known])


def withdraw_output(campaign):
    return _withdraw(campaign, [job.output.name for job in campaign.runs[-1].jobs])


def _withdraw(campaign, lfns):
    for lfn in _one(campaign, lfns):
        campaign.client.withdraw_files(Withdrawal(lfns=[lfn], reason="it is bad"))
        campaign.withdrawn.add(lfn)
        return lfn
    return None


def restore(campaign):
    known = {job.output.name for run in campaign.kept() for job in run.jobs}
    known |= set(map(str, campaign.versions))
    for lfn in _one(campaign, sorted(campaign.withdrawn & known)):
        campaign.client.restore_files(Withdrawal(lfns=[lfn]))
        campaign.withdrawn.remove(lfn)
        return lfn
    return None


def lose(campaign):
    run = campaign.dice.choice([*campaign.kept(), *[campaign.runs[-1]] * 4])
    for job in _one(campaign, (job for job in run.jobs if campaign.copies(job))):
        how = campaign.dice.choice(["removed", "cut short", "overwritten"])
        for path in campaign.copies(job):
            was = path.stat()
            path.unlink()
            if how != "removed":
                path.write_text("?" * (was.st_size - (how == "cut short")))
                os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns + 10**9))
        campaign.lost.add(job)
        return f"{job.output.name} {how}"
    return None


def archive(campaign):
    for run in _one(campaign, (run for run in campaign.disposable() if run.archivable)):
        campaign.archive(run)
        return f"run {campaign.runs.index(run)}"
    return None


def archive_the_newest(campaign):
    if not (run := campaign.runs[-1]).archivable:
        return None
    campaign.archive(run)
    return f"run {campaign.runs.index(run)}"


def delete(campaign):
    for run in _one(campaign, campaign.disposable()):
        campaign.delete(run)
        return f"run {campaign.runs.index(run)}"
    return None


def _one(campaign, choices):
    choices = list(choices)
    return [campaign.dice.choice(choices)] if choices else []


WEIGHTS = {
    edit_tool: 3,
    edit_constant: 1,
    edit_packer: 1,
    edit_what_does_not_count: 3,
    undo: 2,
    add_step: 1,
    drop_step: 1,
    recalibrate: 1,
    add_input: 5,
    remove_input: 2,
    change_file: 3,
    change_sample: 1,
    move_row: 3,
    withdraw_input: 2,
    withdraw_output: 2,
    restore: 3,
    lose: 5,
    archive: 2,
    archive_the_newest: 2,
    delete: 3,
}


def draw_edits(campaign):
    dice = campaign.dice
    for edit in dice.choices(list(WEIGHTS), list(WEIGHTS.values()), k=dice.randint(1, 4)):
        if (what := edit(campaign)) is not None:
            print(" ", edit.__name__, what)
