"""Random graphs and random histories of revisions, against an oracle.

`TSW_REVISION_SEEDS=100-400 pytest tests/revisions/test_property.py -m long` runs other seeds.
"""

import os
from collections import defaultdict

import pytest

from tests.revisions import oracle
from tests.revisions.campaign import Campaign
from tests.revisions.edits import draw_edits
from tests.revisions.graphs import FED, Graph, Step

FIRST, END = map(int, os.environ.get("TSW_REVISION_SEEDS", "100-108").split("-"))
ENDINGS = ["completed"] * 4 + ["halted", "left"]


def seeds(count, share=1):
    more = range(FIRST, FIRST + (END - FIRST) // share)
    return [*range(count), *(pytest.param(seed, marks=pytest.mark.long) for seed in more)]


def live_through(campaign, endings):
    dice = campaign.dice
    campaign.first_run(endings[0])
    for ending in endings[1:]:
        draw_edits(campaign)
        redo = [dice.choice(campaign.graph.steps).name] if dice.random() < 0.1 else []
        campaign.revise(ending, redo)


@pytest.mark.parametrize("seed", seeds(2))
def test_a_revision_delivers_what_a_fresh_run_would_and_runs_only_the_stale_jobs(world, seed):
    campaign = Campaign(world, seed)
    live_through(campaign, [*campaign.dice.choices(ENDINGS, k=5), "completed"])


@pytest.mark.parametrize("seed", seeds(1, share=3))
def test_the_same_holds_for_pairs_and_shared_outputs(world, seed):
    steps = [
        Step("left", FED, "each"),
        Step("right", FED, "each"),
        Step("index", "right", "all"),
        Step("paired", "left", "pair", size=1 + seed % 2, partner="right"),
        Step("aligned", "left", "shared", size=1 + seed // 2 % 2, partner="index"),
    ]
    campaign = Campaign(world, seed, graph=Graph("Files", 4, steps))
    live_through(campaign, [*campaign.dice.choices(ENDINGS, k=4), "completed"])


def test_a_moved_row_runs_only_the_merge_again(world):
    graph = Graph("Files", 3, [Step("each", FED, "each"), Step("merge", "each", "all")])
    campaign = Campaign(world, 0, graph=graph)
    campaign.first_run()
    campaign.listed = dict(reversed(campaign.listed.items()))
    assert campaign.forecast().to_run == {"each": 0, "merge": 1}
    campaign.revise()


@pytest.mark.parametrize("seed", seeds(1, share=8))
def test_the_same_holds_with_real_jobs(world, seed):
    live_through(Campaign(world, seed, real=True), ["completed"] * 4)


@pytest.mark.parametrize("seed", seeds(2, share=3))
def test_a_chain_of_remaining_delivers_each_input_once(world, seed):
    campaign, delivered = Campaign(world, seed), defaultdict(list)
    for halts in (True, True, True, True, False):
        earlier = (
            {"from_workgraph": campaign.runs[-1].id, "remaining": True} if campaign.runs else {}
        )
        run = campaign.begin(campaign.submit(**earlier))
        campaign.work(campaign.dice.randint(0, 5) if halts else 10**6)
        if halted := bool(campaign.bench.running):
            world.client.steer(run.id, "halt")
            campaign.work(0)
        world.assert_completed(run.id)
        for name, lines in campaign.delivered(run).items():
            delivered[name] = sorted(delivered[name] + lines)
        if not halted:
            break
    fresh = oracle.fresh_run(campaign.graph, campaign.calibration, campaign.fed())
    assert delivered == {name: fresh[name] for name in campaign.graph.delivered()}
