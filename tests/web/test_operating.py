"""An operator's work, done in a browser."""

import re

from playwright.sync_api import expect

from tests.support.documents import action, group, integers, plugin, retries, step, write_texts
from tests.support.world import FAILURE, FOR_EVER, seeds_of
from tests.web.screen import (
    answer,
    card,
    drawer,
    expect_bar,
    expect_notice,
    expect_state,
    follow,
    press,
    question,
)

ONE_TRY = retries(max_errors=1)


def test_from_the_scout_to_completion(world, page, visit):
    lines = write_texts(world.directory, 5)
    mended = world.directory / "mended"
    fragile = f'if grep -q 4 "$1" && [ ! -e {mended} ]; then echo cannot read it; exit 7; fi; cat "$1" > out.txt'
    workgraph = world.start(
        plugin("Files", glob="data/*.txt", scouting_files=2),
        step("copy", fragile, hooks=ONE_TRY),
        step("merge", packer=group(10)),
        backend="workers",
        start=False,
        approving=[action("ManualApproval")],
    )
    visit()
    page.get_by_role("region", name="Needs a person").get_by_role("link").click()
    assert "token" not in page.url
    press(page, "Start")
    expect_state(page, "Scouting")

    world.settle()
    expect_state(page, "ApprovingBlocked")
    expect_bar(page, "copy", "2 Processed")
    press(page, "Sign off")
    expect_notice(page, "is Approving")

    world.settle()
    expect_state(page, "Active")
    expect_bar(page, "copy", "4 Processed, 1 Problematic")
    expect_bar(page, "merge", "2 Processed, 2 Unassigned")
    expect(page.get_by_role("list", name="Why")).to_contain_text("FixedSize is holding 2 of 10")
    press(page, "Flush…")
    answer(page, "Flush")
    expect_notice(page, "is being flushed")
    world.settle()
    expect_bar(page, "merge", "4 Processed")

    follow(page, "Causes")
    cause = drawer(page).locator(".cause").first
    expect(cause).to_contain_text(re.compile("1 input.*exit code 7.*0004.txt.*cannot read it"))
    cause.get_by_role("link", name="parcel").click()
    expect(drawer(page).locator(".log")).to_contain_text("cannot read it")
    with page.expect_download() as saved:
        press(drawer(page), "Download job.log")
    assert "cannot read it" in saved.value.path().read_text()
    mended.touch()
    follow(drawer(page), "Failures")
    press(drawer(page), "Reset")
    expect_notice(page, re.compile(r"\b1 Problematic input\b"))
    follow(drawer(page), "Close")

    world.settle()
    expect_state(page, "Completed")
    assert world.delivered(workgraph, "merge") == lines
    signed = page.get_by_role("list", name="Events").get_by_role("listitem")
    expect(signed.filter(has_text="ManualApproval forced")).to_contain_text("ada")
    follow(page, "Checks")
    press(drawer(page), "Run the audit")
    expect(drawer(page)).to_contain_text(re.compile("Forced by ada.*Passed 10 inputs"))
    follow(drawer(page), "Close")

    page.get_by_role("link", name="merge 3 files").click()
    with page.expect_download() as saved:
        drawer(page).get_by_role("button", name="Download").first.click()
    assert saved.value.path().read_text() == "line 0\nline 1\n"
    drawer(page).locator("tbody a").first.click()
    expect(drawer(page).locator(".tree .tree a")).to_contain_text(["0000.txt", "0001.txt"])


def test_steering_a_step(world, page, visit):
    workgraph = world.run(integers(30), step("A"), simulation=FOR_EVER, slots=2)
    visit(workgraph=workgraph, step="A")
    detail = drawer(page)
    press(detail, "Pause")
    press(detail, "Resume")
    expect_notice(page, "A is Active")

    requirements = detail.locator("section").filter(has_text="Requirements")
    press(requirements, "Set…")
    answer(page, "Set", "priority")
    expect(question(page).get_by_role("alert")).to_contain_text("must be KEY=VALUE")
    answer(page, "Set", "prority=5")
    expect(question(page).get_by_role("alert")).to_contain_text("Did you mean 'priority'?")
    answer(page, "Set", "priority=5\nqos=long")
    expect(requirements).to_contain_text("qoslong")

    feeder = detail.locator("section").filter(has_text="Bookmark")
    expect(feeder).to_contain_text("next_seed=30")
    press(feeder, "Set…")
    answer(page, "Set", "max_count=40")
    expect(feeder).to_contain_text("max_count=40")
    press(feeder, "Disable")
    expect(feeder).to_contain_text("off, by operator")
    press(feeder, "Rewind")
    expect(feeder).to_contain_text("at the start")
    press(feeder, "Enable")
    expect(feeder).to_contain_text("Stateon")
    assert world.transformation(workgraph, "A").requirements.priority == 5

    follow(detail, "Inputs")
    rows = detail.locator("tbody tr")
    expect(rows).to_have_count(25)
    follow(detail, "Next page")
    expect(rows).to_have_count(5)
    press(detail, "Add inputs…")
    answer(page, "Add", "", "Seed=99")
    expect(rows).to_have_count(6)
    detail.get_by_label("Descriptor").fill("Seed=99")
    press(detail, "Filter")
    expect(rows).to_have_count(1)
    detail.get_by_role("link", name="Unassigned").click()
    press(detail, "Write off…")
    expect(question(page)).to_contain_text(re.compile(r"\b1 Unassigned input\b"))
    answer(page, "Write off")
    expect(detail).to_contain_text("No input matches")

    follow(detail, "Parcels")
    detail.get_by_role("link", name="Assigned 2", exact=True).click()
    expect(rows).to_have_count(2)
    rows.first.get_by_role("link").click()
    press(detail, "Cancel parcel…")
    answer(page, "Cancel the parcel")
    expect_notice(page, "is being cancelled")
    world.settle()
    assert world.counts(workgraph)["A"] == {"Assigned": 39, "NotProcessed": 2}


def test_steering_a_workgraph_asks_before_it_destroys(world, page, visit):
    world.fate = lambda job: FAILURE if seeds_of(job) == [0] else None
    workgraph = world.run(
        integers(9, scouting_count=2),
        step("A", hooks=ONE_TRY),
        approving=[action("CheckSuccessRate")],
    )
    visit(workgraph=workgraph)
    press(page, "Extend scout…")
    answer(page, "Extend", "3")
    expect_notice(page, "a sample of 3")
    press(page, "End scout")
    expect_state(page, "Approving")
    world.settle()
    press(page, "Rerun")
    expect_notice(page, "CheckSuccessRate will run again")
    world.settle()
    press(page, "Force…")
    answer(page, "Force")
    expect_notice(page, "forced to Passed")
    world.settle()
    press(page, "Drain")
    expect_state(page, "Active, draining")

    press(page, "Halt…")
    expect(question(page)).to_contain_text("writes off 1 input.")
    press(question(page), "Back")
    press(page, "Cancel…")
    expect(question(page)).to_contain_text("removes the outputs of 8 finished parcels")
    page.keyboard.press("Escape")
    assert world.client.status(workgraph).closing == "drain"
    press(page, "Halt…")
    answer(page, "Halt the workgraph")
    expect_state(page, "Active, halting")
    world.settle(until=lambda: world.status(workgraph) == "Finalizing")
    press(page, "Reopen")
    expect_state(page, "Active")
    press(page, "Drain")
    expect_state(page, "Active, draining")
    world.settle()
    press(page, "Archive…")
    answer(page, "Archive the workgraph")
    expect_state(page, "Archiving")

    visit(workgraph=world.start(integers(1), step("B"), start=False))
    expect(card(page, "B")).to_be_visible()
    press(page, "Cancel…")
    answer(page, "Cancel the workgraph")
    expect(page.get_by_role("list", name="States").get_by_role("listitem")).to_have_text(
        ["New", "Cancelling", "Cancelled"]
    )
    follow(page, "Workgraphs")
    press(page, "Recover stranded parcels")
    expect_notice(page, "0 transformations")


def test_each_role_is_offered_only_what_it_may_do(world, port, page, visit):
    workgraph = world.run(
        integers(2), step("A"), approving=[action("ManualApproval", role="convener")]
    )
    page.goto(f"{port.url}/#workgraph={workgraph}")
    for secret in ("tsw_wrong", port.token("vi", "viewer")):
        page.get_by_label("Token").fill(secret)
        press(page, "Sign in")
        expect(page.get_by_text("That token is not valid")).to_have_count(
            int(secret == "tsw_wrong")
        )
    expect_state(page, "ApprovingBlocked")
    buttons = page.get_by_role("main").get_by_role("button")
    expect(buttons).to_have_count(0)

    steering = ["Extend scout…", "Cancel…"]
    for name, role, offered in [
        ("stranger", "submitter", []),
        (world.client.status(workgraph).owner, "submitter", steering),
        ("op", "operator", steering),
        ("con", "convener", ["Sign off"]),
    ]:
        visit(name, role, workgraph=workgraph)
        expect(buttons).to_have_text(offered)
    press(page, "Sign off")
    expect_state(page, "Approving")
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
