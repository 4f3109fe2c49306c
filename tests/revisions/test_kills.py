"""A process dies at one point after another of a revision, a deletion, an archiving or a cancellation."""

import itertools
from collections import Counter
from contextlib import suppress

import pytest

from tests.revisions.campaign import Campaign
from tests.revisions.graphs import FED, Graph, Step
from tests.support.waiting import eventually
from tsworkers.db.session import Session
from tsworkers.model.errors import TsworkersError
from tsworkers.storage.disk import Disk

STEPS = [
    Step("each", FED, "each", splits=True),
    Step("pairs", "each", "fixed", size=2),
    Step("samples", "each", "key"),
]
LOCKS = """
    SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE locktype = 'advisory' AND datname = current_database()"""


class Killed(BaseException):
    pass


class Killer:
    """Kills whoever reaches the n-th point: just after a commit, or either side of a removal.

    Death anywhere else in a transaction leaves what death after the commit before it leaves.
    """

    def __init__(self, world, monkeypatch):
        self.world = world
        self.left, self.dead, self.kills = None, False, 0
        execute, remove, remove_directory = Session.execute, Disk.remove, Disk.remove_directory

        def executing(session, sql, /, **parameters):
            if self.dead:
                # The dead tidy nothing up: only the closed connection frees their locks.
                session.connection.invalidate()
                raise Killed
            result = execute(session, sql, **parameters)
            if self.left is not None and self._committed(session, sql):
                try:
                    self._point()
                except Killed:
                    session.connection.invalidate()
                    raise
            return result

        def around(function):
            def removing(*arguments):
                self._point()
                function(*arguments)
                self._point()

            return removing

        monkeypatch.setattr(Session, "execute", executing)
        monkeypatch.setattr(Disk, "remove", around(remove))
        monkeypatch.setattr(Disk, "remove_directory", around(remove_directory))

    @staticmethod
    def _committed(session, sql):
        writes = any(word in sql for word in ("COMMIT", "INSERT ", "UPDATE ", "DELETE "))
        return writes and not session.connection.connection.get_transaction_status()

    def _point(self):
        if self.left is not None:
            self.left -= 1
            if self.left < 0:
                self.dead, self.kills = True, self.kills + 1
                raise Killed

    def attempt(self, points, function, *arguments, **options):
        """Call a function, and kill it at that point. Returns what it returned, or None."""
        self.left = points
        try:
            with suppress(Killed):
                return function(*arguments, **options)
        except TsworkersError:
            # The API's answer when its thread dies.
            if not self.dead:
                raise
        finally:
            self.left, self.dead = None, False
        # The server takes a moment to see that a connection has closed.
        eventually(lambda: not self.world.sql(LOCKS))
        return None

    def until_done(self, function, *arguments, after_each, stride, **options):
        """Kill a command later each time, until it gets to its end."""
        for points in itertools.count(0, stride):
            if (answer := self.attempt(points, function, *arguments, **options)) is not None:
                return answer
            after_each()
        raise AssertionError

    def haunt(self, campaign, after_each):
        """From now on, kill every task: at its first point, then later each time until it ends."""
        world, dice, points = campaign.world, campaign.dice, Counter()
        serve = world.serve

        def serving(role, subject, **options):
            kills = self.kills
            self.attempt(points[role, subject], serve, role, subject, **options)
            if self.kills > kills:
                points[role, subject] += 1 + dice.randint(0, 1 + points[role, subject] // 4)
                world.pass_time()
                after_each()
            else:
                del points[role, subject]

        world.serve = serving


@pytest.fixture
def killer(world, monkeypatch):
    return Killer(world, monkeypatch)


def seeds(count):
    return [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, count))]


def produced(world, seed):
    """A first run, after which one file has changed."""
    campaign = Campaign(world, seed, graph=Graph("Files", 4, list(STEPS)))
    campaign.first_run()
    campaign.write_file(next(iter(campaign.listed)))
    return campaign


def intact(campaign, run):
    """A check that all of a workgraph's files are on their storage."""

    def check():
        assert all(map(campaign.copies, run.jobs))

    return check


def assert_whole(campaign, run):
    campaign.check_files()
    campaign.world.assert_completed(run.id)
    campaign.check_lineage(run)


@pytest.mark.parametrize("seed", seeds(3))
def test_a_revision_survives_kills_while_it_is_submitted_planned_and_run(world, killer, seed):
    campaign = produced(world, seed)
    (first,) = campaign.runs
    expected, check = campaign.forecast(), intact(campaign, first)
    submitted = killer.until_done(campaign.submit, after_each=check, stride=1)
    assert len(list(world.client.workgraphs())) == 2
    # Planning has many statements, and must be killed among them all.
    (key,) = (subject for role, subject in world.owed() if role == "steer")
    for points in itertools.count(seed, 13):
        kills = killer.kills
        killer.attempt(points, world.serve, "steer", key)
        if killer.kills == kills:
            break
    killer.haunt(campaign, check)
    campaign.finish(campaign.begin(submitted.model_copy(update={"resumed": False})), expected)
    assert killer.kills > 20


@pytest.mark.parametrize("seed", seeds(3))
def test_a_deletion_that_is_killed_is_finished_by_the_same_command(world, killer, seed):
    campaign = produced(world, seed)
    campaign.revise()
    first, second = campaign.runs
    check = intact(campaign, second)
    killer.until_done(world.client.delete, first.id, after_each=check, stride=seed + 1)
    killer.haunt(campaign, check)
    campaign.work()
    first.deleted = True
    assert_whole(campaign, second)
    assert killer.kills > 5
    campaign.revise()


@pytest.mark.parametrize("seed", seeds(3))
def test_an_archiving_that_is_killed_keeps_shared_files_and_every_record(world, killer, seed):
    campaign = produced(world, seed)
    campaign.revise()
    first, second = campaign.runs
    killer.haunt(campaign, intact(campaign, second))
    campaign.archive(first)
    assert_whole(campaign, second)
    del world.serve
    killer.haunt(campaign, lambda: None)
    campaign.archive(second)
    assert killer.kills > 10
    del world.serve
    campaign.revise()
    assert campaign.runs[-1].jobs_of("pairs")[0] in second.jobs


@pytest.mark.parametrize("seed", seeds(3))
def test_a_cancelled_revision_that_is_killed_leaves_the_earlier_one_whole(world, killer, seed):
    campaign = produced(world, seed)
    (first,) = campaign.runs
    expected = campaign.forecast()
    second = campaign.begin(campaign.submit())
    second.jobs = [job for jobs in expected.taken.values() for job in jobs]
    campaign.work(1)
    world.client.steer(second.id, "cancel")
    killer.haunt(campaign, intact(campaign, first))
    campaign.work()
    assert world.status(second.id) == "Cancelled"
    assert killer.kills > 5
    second.deleted = True
    campaign.check_files()
    campaign.check_lineage(first)
    del world.serve
    campaign.runs.remove(second)
    campaign.revise()
