"""What the server says of progress and of possible commands, for every client to show."""

import pytest

from tests.support.documents import action, integers, retries, step
from tests.support.world import FAILURE, FOR_EVER, seeds_of
from tsworkers.model.commands import WorkgraphCommand
from tsworkers.model.errors import Refused

SIGN_OFF = {"approving": [action("ManualApproval")]}


@pytest.mark.parametrize(
    ("status", "options", "offered"),
    [
        ("New", {"start": False}, {"start", "cancel"}),
        ("Scouting", {"simulation": FOR_EVER, **SIGN_OFF}, {"end-scout", "cancel"}),
        ("ApprovingBlocked", SIGN_OFF, {"approve", "cancel"}),
        ("Active", {"simulation": FOR_EVER}, {"drain", "halt", "cancel"}),
        ("Completed", {}, {"archive"}),
    ],
)
def test_every_command_that_is_not_offered_is_refused(world, status, options, offered):
    w = world.run(integers(3, scouting_count=1), step("a"), **options)
    report = world.client.status(w)
    assert (report.status, {o.name for o in report.commands} & set(WorkgraphCommand)) == (
        status,
        offered,
    )
    for command in set(WorkgraphCommand) - offered:
        with pytest.raises(Refused):
            world.client.steer(w, command)
    world.client.steer(w, min(offered))


def test_progress_and_the_need_for_a_person_follow_a_quarantine(world):
    world.fate = lambda job: FAILURE if seeds_of(job) == [1] else None
    w = world.run(integers(4), step("a", hooks=retries(max_errors=1)))
    a = world.transformation(w, "a")
    assert (a.needs_person, a.progress.model_dump()) == (
        True,
        {"processed": 3, "written_off": 0, "total": 4},
    )
    world.client.write_off_inputs(w, "a")
    a = world.transformation(w, "a")
    assert (a.needs_person, a.progress.model_dump()) == (
        False,
        {"processed": 3, "written_off": 1, "total": 4},
    )
