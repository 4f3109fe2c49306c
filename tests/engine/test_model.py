"""Random graphs, task orders, job outcomes and commands, against a small independent model.

The model is a ledger kept outside the database: which units of work each job claimed to have done.
`TSW_MODEL_EXAMPLES=2000 pytest tests/engine/test_model.py -m "" --timeout 0` is the long run.
"""

import json
import os
import random
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.support.documents import action, group, integers, plugin, retries, step
from tests.support.world import FAILURE, FOR_EVER, LOST, World
from tsworkers.backends.workers.backend import Workers
from tsworkers.model.errors import BadRequest, Refused
from tsworkers.model.requests import NewInput, Selection

EXAMPLES = int(os.environ.get("TSW_MODEL_EXAMPLES", "20"))
COMMANDS = ["drain", "halt", "cancel", "reopen", "approve", "end-scout", "archive"]
picks = st.integers(0, 99)
OBEYING = {
    "inputs": {
        "parcel": {
            "type": "string",
            "dirac:ParcelValue": "parcel_id",
            "inputBinding": {"position": 0},
        }
    },
    "outputs": {
        "report": {
            "type": "File",
            "outputBinding": {"glob": "report.json"},
            "dirac:StatusReport": True,
        }
    },
}


class Ledger:
    """Each job's claim, as (unit, share of it) pairs; a unit is a seed or a file."""

    def __init__(self, dice):
        self.dice = dice
        self.claims = {}
        self.kind = False

    def fate(self, job):
        luck = 1 if self.kind else self.dice.random()
        if luck < 0.25:
            return FAILURE if luck < 0.18 else LOST
        report, claims = {}, []
        for position, input_ in enumerate(job.inputs):
            unit, part = input_.lfn or input_.descriptor["Seed"], input_.descriptor.get("part", "")
            actions = ["SUCCESS", "SPLIT", *(["FAILURE", "NOT_TRIED"] if position else [])]
            chosen = self.dice.choice(actions) if luck < 0.5 and len(part) < 2 else "SUCCESS"
            halves = {
                "SUCCESS": [{"data": {"part": part + "a"}}],
                "FAILURE": [{"data": {"part": part + "b"}}],
            }
            report[input_.id] = {"action": chosen} | (halves if chosen == "SPLIT" else {})
            if chosen in ("SUCCESS", "SPLIT"):
                claims.append((unit, 0.5 ** (len(part) + (chosen == "SPLIT"))))
        assert self.claims.setdefault(job.parcel_id, claims) is claims, (
            "a parcel was submitted twice"
        )
        return report


def with_real_jobs(world, ledger):
    """Each job is a shell that obeys the script which is left for it when it is submitted."""

    class Scripted(Workers):
        def submit(self, jobs):
            for job in jobs:
                fate = ledger.fate(job)
                script = "exit 1"
                if isinstance(fate, dict):
                    script = (
                        f"echo {job.parcel_id} > out.txt; echo '{json.dumps(fate)}' > report.json"
                    )
                (world.signals / str(job.parcel_id)).write_text(script)
            super().submit(jobs)

    world.backends["workers"] = Scripted
    return {"script": f'. {world.signals}/"$1"', "tool": OBEYING}


def machine(api, postgres, directories, backend, slice_seconds, ledgers):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.stack = ExitStack()
            self.world = World(
                api, self.stack.enter_context(postgres.database()), directories.mktemp("model")
            )
            self.stack.callback(self.world.close)
            self.client, self.w = self.world.client, None

        @initialize(
            luck=st.integers(),
            shape=st.lists(st.tuples(picks, st.integers(1, 3)), min_size=1, max_size=4),
            count=st.integers(4 if backend == "workers" else 0, 7),
            traits=st.sets(st.sampled_from(["scouts", "counts", "removes", "slots"])),
        )
        def submit(self, luck, shape, count, traits):
            self.ledger = Ledger(random.Random(luck))
            self.world.fate = self.ledger.fate
            ledgers.append(self.ledger)
            self.world.configure(batch_size=3, slice_seconds=slice_seconds)
            payload = with_real_jobs(self.world, self.ledger) if backend == "workers" else {}
            sources, steps = ["items"], []
            for number, (pick, size) in enumerate(shape):
                steps.append(
                    step(
                        f"s{number}",
                        source=sources[pick % len(sources)],
                        packer=group(size),
                        hooks=retries(max_errors=2),
                        **payload,
                    )
                )
                sources.append(f"s{number}/out")
            self.sources = {spec["name"]: spec["source"] for spec in steps}
            self.names = list(self.sources)
            feeder = (
                plugin("Seeds", target_events=count, scouting_events=2, max_in_flight=4)
                if "counts" in traits
                else integers(count, scouting_count=2)
            )
            self.w = self.world.start(
                feeder,
                *steps,
                backend=backend,
                simulation=None if payload else FOR_EVER,
                slots=2 if "slots" in traits else None,
                approving=[action("ManualApproval")] * ("scouts" in traits),
                data_management=[
                    {
                        "id": "tidy",
                        "operation": "remove",
                        "files": "s0/out",
                        "allow_last_replica": True,
                    }
                ]
                * ("removes" in traits),
            )

        @rule(order=st.lists(picks, min_size=1, max_size=12))
        def serve(self, order):
            for pick in order:
                if owed := self.world.owed():
                    self.world.serve(*owed[pick % len(owed)])

        @rule(turns=st.integers(1, 4))
        def let_it_run(self, turns):
            for _ in range(turns):
                self.world.finish_jobs()
                self.world.run_jobs()
                self.world.pass_time()
                self.world.turn()

        @rule(pick=picks)
        def end_a_job(self, pick):
            if jobs := self.world.sql(
                "SELECT token, transformation_id FROM simulated_jobs ORDER BY parcel_id"
            ):
                token, transformation_id = jobs[pick % len(jobs)]
                self.world.sql(
                    "UPDATE simulated_jobs SET ends_at = now() WHERE token = %(token)s", token=token
                )
                self.world.report_ended(transformation_id)

        @rule(choice=picks, pick=picks)
        def command(self, choice, pick):
            client, w, name = self.client, self.w, self.names[pick % len(self.names)]
            parcels = [parcel.id for parcel in client.parcels(w)]
            requests = [
                lambda: client.steer(w, COMMANDS[pick % len(COMMANDS)]),
                lambda: client.pause(w, name),
                lambda: client.resume(w, name),
                lambda: client.flush(w, name),
                lambda: client.reset_inputs(w, name),
                lambda: client.write_off_inputs(
                    w, name, Selection(status=["Problematic", "Unassigned"][pick % 2])
                ),
                lambda: client.add_inputs(w, name, [NewInput(descriptor={"Seed": 1000 + pick})]),
                lambda: client.change_feeder(w, "items", ["enable", "disable", "rewind"][pick % 3]),
                lambda: client.extend_scout(w),
                lambda: parcels and client.cancel_parcel(parcels[pick % len(parcels)]),
                lambda: parcels and client.fail_parcel(parcels[pick % len(parcels)]),
                client.recover,
            ]
            with suppress(Refused, BadRequest):
                requests[choice % len(requests)]()

        @invariant()
        def nothing_is_done_twice(self):
            if self.w and self.world.status(self.w) not in (
                "Archiving",
                "Archived",
                "Cancelling",
                "Cancelled",
            ):
                assert self.client.audit(self.w).findings == []
                assert all(share <= 1 for done in self._done().values() for share in done.values())
            assert self.world.errors == []

        def teardown(self):
            with self.stack:
                if self.w:
                    self._finish()

        def _done(self):
            done = defaultdict(Counter)
            for parcel in self.client.parcels(self.w):
                for unit, share in (
                    self.ledger.claims.get(parcel.id, ())
                    if parcel.status in ("Done", "PartiallyDone")
                    else ()
                ):
                    done[parcel.member][unit] += share
            return done

        def _finish(self):
            """With jobs that succeed, and only the commands that `why` prints, it must end."""
            self.ledger.kind = True
            for _ in range(40):
                self.world.finish_jobs()
                self.world.settle()
                why = self.client.why(self.w)
                if why.status in ("Completed", "Archived", "Cancelled"):
                    break
                for hold in why.holds if why.needs_person else ():
                    self._obey(hold)
            assert why.status in ("Completed", "Archived", "Cancelled"), why
            if why.status == "Completed":
                self.nothing_is_done_twice()
                self._check_nothing_is_lost()

        def _obey(self, hold):
            remedies = {
                "paused": lambda: self.client.resume(self.w, hold.member),
                "quarantine": lambda: (
                    self.client.write_off_inputs
                    if hold.member == "tidy"
                    else self.client.reset_inputs
                )(self.w, hold.member),
                "sign-off": lambda: self.client.steer(self.w, "approve"),
                "reopened": lambda: self.client.steer(self.w, "drain"),
            }
            remedies.get(hold.kind, lambda: None)()

        def _check_nothing_is_lost(self):
            done, halted = (
                self._done(),
                any(entry.message == "halting" for entry in self.client.log(self.w)),
            )
            for name, source in self.sources.items():
                accounted = Counter(done[name])
                for input_ in self.client.inputs(self.w, name, Selection(status="NotProcessed")):
                    accounted[input_.lfn or input_.descriptor["Seed"]] += 0.5 ** len(
                        input_.descriptor.get("part", "")
                    )
                assert set(accounted.values()) <= {1}
                if source != "items" and not halted:
                    files = [unit for unit in accounted if isinstance(unit, str)]
                    assert len(files) == self.world.transformation(
                        self.w, source.partition("/")[0]
                    ).parcels.get("Done", 0)

    return Machine


@pytest.mark.parametrize(
    ("backend", "slice_seconds", "share"),
    [
        pytest.param("simulated", 3600, 2, id="whole slices", marks=pytest.mark.long),
        pytest.param("simulated", 1e-6, 2, id="tiny slices"),
        pytest.param("workers", 1e-6, 1, id="real jobs"),
    ],
)
def test_the_invariants_hold_after_every_step_and_every_workgraph_ends(
    api, postgres, tmp_path_factory, backend, slice_seconds, share
):
    examples, ledgers = max(EXAMPLES * share // 5, 1), []
    options = settings(
        max_examples=examples,
        stateful_step_count=20,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(
        seed(f"{examples} {slice_seconds}")(
            machine(api, postgres, tmp_path_factory, backend, slice_seconds, ledgers)
        ),
        settings=options,
    )
    assert sum(len(ledger.claims) for ledger in ledgers) >= 2 * examples, "too few jobs ran"
