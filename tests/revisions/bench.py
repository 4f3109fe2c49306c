"""Runs a campaign's jobs and notes what each did: in this process, or as real shell scripts."""

import json
from pathlib import Path
from typing import NamedTuple

from tests.revisions import oracle
from tests.support.world import FAILURE
from tsworkers.backends.in_database import CANCELLED
from tsworkers.backends.workers.backend import Workers
from tsworkers.checksums import checksum_of
from tsworkers.model.jobs import Ending, Outcome, OutputFile, StatusReport
from tsworkers.ports import Ended

OUTPUT = "out/out.txt"


class Running(NamedTuple):
    job: object
    workgraph: str
    outcome: Outcome
    # None if it fails.
    noted: oracle.Job | None


class Bench:
    """Jobs end only when `end` says so, so that the dice decide the order of arrival."""

    def __init__(self, campaign):
        self.campaign, self.world, self.dice = campaign, campaign.world, campaign.dice
        self.running, self.ended = {}, {}
        # The (workgraph, step) pairs in which a job failed or did only part of its work.
        self.troubled = set()
        self.world.backends |= {"inline": _inline(self), "workers": _watched(self)}

    def end(self, token):
        job, workgraph, outcome, noted = self.running.pop(token)
        if noted:
            self.campaign.note(workgraph, noted)
        self.ended[token] = (job, outcome)
        self.world.report_ended(job.transformation_id)

    def start(self, transformation, job):
        """Does a job's work at once, from the bytes that its inputs have now."""
        workgraph = transformation.workgraph.id
        step = self.campaign.step_of(workgraph, transformation.name)
        actions = [self._action(step, input_, first=not n) for n, input_ in enumerate(job.inputs)]
        fails = not step.partner and self.dice.random() < 0.03
        if fails or set(actions) != {"SUCCESS"}:
            self.troubled.add((workgraph, step.name))
        noted = self.describe(transformation, job, actions)
        if fails:
            self.running[job.token] = Running(job, workgraph, FAILURE, None)
            return
        content = "".join(f"{line}\n" for line in noted.lines).encode()
        path = self.world.data / noted.output.name.lstrip("/")
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
        file = OutputFile(
            output="out", path=OUTPUT, size=len(content), checksum=checksum_of([content])
        )
        outcome = Outcome(ending=Ending.SUCCEEDED, outputs=[file], report=_report(job, actions))
        self.running[job.token] = Running(job, workgraph, outcome, noted)

    def _action(self, step, input_, *, first):
        if not step.splits or self.dice.random() < 0.6:
            return "SUCCESS"
        whole = "part" not in input_.descriptor
        return self.dice.choice(["SPLIT" if whole else "SUCCESS"] * 2 + ["NOT_TRIED"] * (not first))

    def describe(self, transformation, job, actions):
        campaign = self.campaign
        step = campaign.step_of(transformation.workgraph.id, transformation.name)
        calibration = campaign.calibration
        partners = job.partners.get("partner", [None] * len(job.inputs))
        if step.kind == "shared":
            partners = partners * len(job.inputs)
        assert oracle.in_order(map(campaign.item_of, job.inputs), campaign.runs[-1].fed)
        claims, theirs, lines, everything = [], [], [], []
        for input_, partner, action in zip(job.inputs, partners, actions, strict=True):
            if action == "NOT_TRIED":
                continue
            part = "a" if action == "SPLIT" else input_.descriptor.get("part", "")
            claims.append((campaign.item_of(input_), part))
            theirs += [campaign.item_of(partner)] if partner else []
            everything += (own := self._read(job, input_))
            lines += oracle.transform(
                step, calibration, own, part, partner and self._read(job, partner)
            )
        if step.kind in ("key", "all"):
            lines = oracle.transform(step, calibration, everything)
        output = oracle.made_from(f"{job.directory}/{OUTPUT}", [item for item, _ in claims], theirs)
        recipe = oracle.recipe(step, calibration)
        partial = set(actions) != {"SUCCESS"}
        return oracle.Job(step.name, recipe, claims, theirs, output, lines, partial)

    def _read(self, job, input_):
        if not input_.lfn:
            return [f"seed {input_.descriptor['Seed']}"]
        version = job.files[input_.lfn]
        for replica in version.replicas:
            path = Path(self.world.runtime.storage[replica.storage].local_path(replica.path))
            if path.exists() and version.checksum in (None, checksum_of([path.read_bytes()])):
                return path.read_text().splitlines()
        raise AssertionError(f"a job was given {input_.lfn}, which is lost")


def _report(job, actions):
    halves = {"SUCCESS": [{"data": {"part": "a"}}], "FAILURE": [{"data": {"part": "b"}}]}
    entries = {
        input_.id: {"action": action} | (halves if action == "SPLIT" else {})
        for input_, action in zip(job.inputs, actions, strict=True)
    }
    return StatusReport.model_validate_json(json.dumps(entries))


def _inline(bench):
    class Inline:
        enforces_slots, submit_deadline_seconds, max_in_flight = False, 0.0, None

        def __init__(self, db, waker, transformation, settings):
            self.transformation = transformation

        def refusal(self, needs):
            return None

        def capacity(self):
            return None

        def submit(self, jobs):
            for job in jobs:
                bench.start(self.transformation, job)

        def find(self, tokens):
            return set(tokens) & {*bench.running, *bench.ended}

        def cancel(self, tokens):
            for token in set(tokens) & set(bench.running):
                bench.ended[token] = (bench.running.pop(token).job, CANCELLED)

        def poll(self, after_parcel_id, limit):
            ended = [
                Ended(job.parcel_id, job.token, outcome.model_copy(deep=True))
                for job, outcome in bench.ended.values()
                if job.transformation_id == self.transformation.id
                and job.parcel_id > after_parcel_id
            ]
            return sorted(ended, key=lambda each: each.parcel_id)[:limit]

        def next_poll_seconds(self):
            return None

        def forget(self, tokens):
            for token in tokens:
                bench.ended.pop(token, None)

    return Inline


def _watched(bench):
    class Watched(Workers):
        def submit(self, jobs):
            for job in jobs:
                noted = bench.describe(self._transformation, job, ["SUCCESS"] * len(job.inputs))
                bench.campaign.note(self._transformation.workgraph.id, noted)
            super().submit(jobs)

    return Watched
