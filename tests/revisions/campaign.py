"""One line of workgraphs, driven through the API and checked against the oracle at every turn.

It prints its story, which pytest shows if a check fails.
"""

import itertools
import math
import os
import random
from dataclasses import dataclass, field

from tests.revisions import edits, graphs, oracle
from tests.revisions.bench import Bench
from tests.revisions.graphs import FED
from tests.revisions.oracle import Item
from tests.support.documents import lines_in
from tsworkers.client.delivery import deliver


@dataclass(eq=False)
class Run:
    """What is remembered of one workgraph."""

    id: str
    graph: graphs.Graph
    fed: dict[Item, list[str]]
    # Those that it took over, and then those that it ran.
    jobs: list[oracle.Job] = field(default_factory=list)
    completed: bool = False
    archived: bool = False
    deleted: bool = False

    @property
    def archivable(self):
        return self.completed and not self.archived

    def jobs_of(self, step):
        return [job for job in self.jobs if job.step == step]


class Campaign:
    def __init__(self, world, seed, *, real=False, graph=None):
        self.world, self.client, self.real = world, world.client, real
        self.dice, self.numbers = random.Random(seed), itertools.count(10)
        self.directory = world.directory / f"campaign-{seed}"
        self.directory.mkdir()
        self.graph = graph or graphs.draw_graph(self.dice, plain=real)
        self.bench = Bench(self)
        if not (world.directory / "tape").exists():
            world.add_storage("tape")
        world.configure(
            batch_size=self.dice.choice([2, 1000]),
            slice_seconds=self.dice.choice([1e-6, 3600, 3600]),
        )
        # The sample of each file that the list names, and of each that it named once.
        self.listed, self.unlisted, self.versions = {}, {}, {}
        self.runs, self.made, self.withdrawn, self.lost = [], {}, set(), set()
        self.calibrate()
        for _ in range(self.graph.seeds if self.graph.feeder == "Files" else 0):
            edits.add_input(self)
        print(f"seed {seed}: {self.graph.feeder}", *self.graph.steps, sep="\n  ")

    # The user's files

    def write_file(self, path):
        self.versions[path] = version = next(self.numbers)
        path.write_text(f"{path.stem}.{version}\n")
        # Two writes can fall within one tick of the file system's clock.
        os.utime(path, (version, version))

    def calibrate(self):
        self.write_file(path := self.directory / "calibration.txt")
        self.calibration = path.read_text().strip()

    def fed(self):
        if self.graph.feeder == "Files":
            return {
                self._file(path, sample): path.read_text().splitlines()
                for path, sample in self.listed.items()
                if str(path) not in self.withdrawn
            }
        first = int(self.graph.feeder == "Seeds")
        return {_seed(n): [f"seed {n}"] for n in range(first, first + self.graph.seeds)}

    def _file(self, path, sample):
        return Item(str(path), self.versions[path], sample, *[frozenset([str(path)])] * 2)

    def write(self):
        rows = [f"{path.name},{sample}\n" for path, sample in self.listed.items()]
        (self.directory / "files.csv").write_text("".join(["file,sample\n", *rows]))
        return graphs.write(self.graph, self.directory)

    # What the bench asks and tells

    def step_of(self, workgraph, name):
        assert workgraph == self.runs[-1].id, "a superseded workgraph started a job"
        return next(step for step in self.runs[-1].graph.steps if step.name == name)

    def item_of(self, input_):
        if not input_.lfn:
            return _seed(input_.descriptor["Seed"])
        fed = {item.name: item for item in self.runs[-1].fed}
        return self.made.get(input_.lfn) or fed[input_.lfn]

    def note(self, workgraph, job):
        next(run for run in self.runs if run.id == workgraph).jobs.append(job)
        self.made[job.output.name] = job.output

    # Storage

    def copies(self, job, storages=("storage", "tape")):
        """The intact copies of a job's output."""
        paths = (self.world.directory / name / job.output.name.lstrip("/") for name in storages)
        return [p for p in paths if p.exists() and p.read_text().splitlines() == job.lines]

    def kept(self):
        return [run for run in self.runs if not run.deleted]

    def disposable(self):
        """The workgraphs that a Completed revision supersedes."""
        return self.kept()[:-1] if self.runs[-1].completed else []

    # Running

    def work(self, jobs=math.inf):
        """Work until nothing more can happen, or until no more than so many jobs have ended."""
        world, bench, idle = self.world, self.bench, 0
        while idle < 2:
            world.settle()
            assert world.errors == []
            count = min(jobs, self.dice.randint(1, 6), len(bench.running))
            for token in self.dice.sample(list(bench.running), count):
                bench.end(token)
            for transformation_id in {job.transformation_id for job, _ in bench.ended.values()}:
                world.report_ended(transformation_id)
            jobs -= count
            idle = 0 if count else idle + 1
            if not count:
                world.pass_time()

    def submit(self, **options):
        document, backend = self.write(), "workers" if self.real else "inline"
        return self.client.submit(document, start=True, resume=True, backend=backend, **options)

    def begin(self, submitted):
        assert not submitted.resumed
        self.runs.append(run := Run(submitted.id, self.graph.copy(), self.fed()))
        return run

    def first_run(self, ending="completed"):
        run = self.begin(self.submit())
        self.finish(
            run, oracle.forecast(self.graph, self.calibration, run.fed, [], (), None), ending
        )

    def forecast(self):
        history = [run.jobs for run in self.kept()]
        return oracle.forecast(
            self.graph,
            self.calibration,
            self.fed(),
            history,
            self.withdrawn,
            lambda job: not self.copies(job),
            {job for run in self.kept() for job in run.jobs if job.step in run.graph.replicated()},
        )

    def revise(self, ending="completed", redo=()):
        """Revise by one of the commands that can, having asked it for a dry run."""
        print(f"run {len(self.runs)}, redoing {redo}, to be {ending}")
        in_flight = list(self.bench.running)
        options = {"redo": list(redo), "now": self.dice.random() < 0.5}
        for job in (job for run in self.runs for job in run.jobs if job.step in redo):
            job.retired = True
        expected, before = self.forecast(), self._everything()
        plan, command = self._dry_run(options)
        assert self._everything() == before, "the dry run changed something"
        if not in_flight or options["now"]:
            planned = {step.name: (step.reused, step.to_run) for step in plan.transformations}
            for name, jobs in expected.taken.items():
                assert planned[name] == (len(jobs), expected.to_run[name]), (name, plan)
        submitted = command()
        if in_flight and not options["now"]:
            print("  the earlier one's jobs end")
            self.world.settle("steer")
            for token in in_flight:
                if (job := self.bench.running[token].noted) and job.step in redo:
                    job.retired = True
                self.bench.end(token)
            expected = self.forecast()
        self.finish(self.begin(submitted), expected, ending)

    def _dry_run(self, options):
        client, last, graph = self.client, self.runs[-1], self.graph
        document, backend = self.write(), "workers" if self.real else "inline"
        if graph.steps != last.graph.steps or self.dice.random() < 0.5:
            given = options | self.dice.choice([{}, {"from_workgraph": last.id}])
            plan = client.plan(document, resume=True, backend=backend, **given)
            if not plan.resumes:
                return plan, lambda: self.submit(**given)
            assert self._meaning(graph) == self._meaning(last.graph), "an edit went unnoticed"
            assert self.fed() == last.fed or self.withdrawn or self.fed().keys() > last.fed.keys()
        if graph.seeds != last.graph.seeds:
            options = options | {"arguments": {FED: graph.arguments()}}
        plan = client.plan_revision(last.id, **options)
        return plan, lambda: client.revise(last.id, start=True, **options)

    @staticmethod
    def _meaning(graph):
        recipes = [(step.name, oracle.recipe(step, None)) for step in graph.steps]
        return recipes, graph.delivered(), graph.removed(), graph.replicated()

    def _everything(self):
        """A digest of every table, whatever it is for, and the names of the stored files."""
        tables = self.world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        digests = (
            f"SELECT '{name}', md5(string_agg(t::text, '' ORDER BY t::text)) FROM {name} t"
            for (name,) in tables
        )
        return dict(self.world.sql(" UNION ALL ".join(digests))), self.world.stored()

    def finish(self, run, expected, ending="completed"):
        """`ending` is completed, halted, or left: with its jobs in flight."""
        run.jobs = [job for jobs in expected.taken.values() for job in reversed(jobs)]
        total = sum(expected.to_run.values())
        self.work(math.inf if ending == "completed" else self.dice.randint(0, total))
        whole = not self.bench.running
        if not whole and ending == "halted":
            self.client.steer(run.id, "halt")
            self.work(0)
        run.completed = whole or ending == "halted"
        self._check_jobs(run, expected, whole=whole)
        if run.completed:
            self.world.assert_completed(run.id)
            self.check_lineage(run)
        if whole:
            self._check_delivery(run)
        self.check_files()

    def archive(self, run):
        self.client.steer(run.id, "archive")
        self.work(0)
        assert self.world.status(run.id) == "Archived", self.client.why(run.id)
        run.archived = True
        self.check_files()

    def delete(self, run):
        self.client.delete(run.id)
        self.work(0)
        run.deleted = True
        self.check_files()

    # Checks

    def _check_jobs(self, run, expected, *, whole):
        """Each input is processed once: by a job that the oracle takes over, or by one that ran."""
        reported = {each.name: each for each in self.client.status(run.id).transformations}
        troubled = set()
        for step in run.graph.steps:
            name, taken = step.name, expected.taken[step.name]
            made = [job.output for job in run.jobs_of(step.source)]
            left = oracle.left_of(list(run.fed) if step.source == FED else made, run.jobs_of(name))
            assert reported[name].reused == len(taken), name
            if (run.id, name) in self.bench.troubled or step.source in troubled:
                troubled.add(name)
            if whole:
                assert left == [], name
                ran = len(run.jobs_of(name)) - len(taken)
                assert ran == expected.to_run[name] or name in troubled, name

    def _check_delivery(self, run):
        fresh = oracle.fresh_run(run.graph, self.calibration, run.fed)
        assert self.delivered(run) == {name: fresh[name] for name in run.graph.delivered()}
        shown = {
            j for other in self.kept() for j in other.jobs if j.step in other.graph.delivered()
        }
        for job in run.jobs:
            if job.step in run.graph.removed() and job not in shown:
                assert not self.copies(job), f"{job.output.name} was not removed"
            if job.step in run.graph.replicated() and self.copies(job):
                assert self.copies(job, ["tape"]), f"{job.output.name} was not copied"

    def delivered(self, run):
        folder = self.directory / "results"
        deliver(self.client, self.client.status(run.id), folder)
        return {name: lines_in(folder / name) for name in run.graph.delivered()}

    def check_lineage(self, run):
        makers = {job.output.name: job for job in run.jobs}

        def ancestors(job):
            parents = {item.name for item in (*job.inputs, *job.partners) if "/" in item.name}
            return parents.union(*(ancestors(makers[name]) for name in parents & set(makers)))

        for name in run.graph.delivered():
            for job in run.jobs_of(name)[:2]:
                found = {each.lfn for each in self.client.lineage(job.output.name).ancestors}
                assert found - {str(self.directory / "calibration.txt")} == ancestors(job)

    def check_files(self):
        """Every workgraph still has what is its own, and nothing stays that none of them has."""
        tidied = {name for run in self.runs for name in run.graph.removed()}
        had = set()
        for run in self.kept():
            delivered = run.graph.delivered()
            for name in delivered:
                lfns = sorted(file.lfn for file in self.client.outputs(run.id, name))
                assert lfns == sorted(job.output.name for job in run.jobs_of(name)), (run.id, name)
            for job in run.jobs:
                if job.step in delivered or not run.archived:
                    had.add(job)
                if job.step in delivered or not (run.archived or job.step in tidied):
                    assert self.copies(job) or job in self.lost, f"{job.output.name} is gone"
        for job in {job for run in self.runs for job in run.jobs} - had:
            assert not self.copies(job), f"{job.output.name} is left over"
            # A later workgraph may take its job over without it.
            self.lost.add(job)


def _seed(number):
    return Item(f"seed {number}", None, None, *[frozenset([number])] * 2)
