"""What the pages show, and how."""

import itertools
import json
import re

from playwright.sync_api import expect

from tests.support.documents import TEXTS, integers, plugin, retries, step, write_texts
from tests.support.world import FAILURE, FOR_EVER, seeds_of
from tests.web.screen import card, drawer, expect_bar, follow

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_list_puts_those_that_need_a_person_first(world, page, visit):
    visit()
    expect(page.get_by_role("heading", name="No workgraphs yet")).to_be_visible()
    world.start(integers(1), step("A"), name="waiting", start=False)
    world.run(integers(4), step("A"), name="running", simulation=FOR_EVER)
    world.run(integers(3), step("A"), name="finished")
    names = page.locator(".entry strong")
    expect(names).to_have_text(["waiting", "running", "finished"])
    expect(page.get_by_role("region", name="Finished")).to_contain_text("3 of 3 inputs")

    page.get_by_role("searchbox").press_sequentially("RUN")
    expect(names).to_have_text(["running"])
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_role("searchbox").fill("%")
    expect(page.get_by_text("No workgraph matches")).to_be_visible()
    visit(limit=2)
    expect(names).to_have_text(["waiting", "running"])
    follow(page, "Show more")
    expect(names).to_have_count(3)
    visit(workgraph="nonesuch")
    expect(page.get_by_text("No workgraph matches 'nonesuch'")).to_be_visible()


def test_a_card_by_keyboard_in_the_dark_and_through_an_outage(world, page, visit):
    world.fate = lambda job: FAILURE if seeds_of(job) == [0] else None
    patient = retries(backoff_seconds=300)
    workgraph = world.start(integers(8), step("A", hooks=patient), step("B"), slots=4)
    for role in ("feed", "pack", "dispatch", "complete", "dispatch"):
        world.turn(role)
    visit(workgraph=workgraph)
    expect_bar(page, "A", "3 Processed, 4 Assigned, 1 delayed")
    expect(card(page, "A")).to_contain_text(re.compile(r"\d/(s|min) · .* left"))
    expect(card(page, "B")).to_contain_text("+3 not yet fed")

    page.get_by_role("link", name="items IntegerFeeder").focus()
    page.keyboard.press("Tab")
    world.turn("feed")
    expect_bar(page, "B", "3 Unassigned")
    expect(card(page, "B")).not_to_contain_text("not yet fed")
    expect(card(page, "A")).to_be_focused()
    page.keyboard.press("Enter")
    expect(drawer(page)).to_contain_text(re.compile("RetryUntilMaxErrors.*CheckOutputFiles"))
    for _ in range(7):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(drawer(page).locator(".machine")).to_have_accessible_name(
        re.compile("Active, the current state, goes to Paused or Finalizing or Cancelling")
    )
    page.keyboard.press("Escape")
    expect(drawer(page)).to_be_hidden()
    expect(card(page, "A")).to_be_focused()

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.get_by_label("Switch between light and dark").press("Enter")
    expect(page.locator("body")).to_have_css("background-color", light)

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    expect(card(page, "A")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()


def test_twenty_five_steps_are_laid_out_downwards_without_overlap(world, page, visit):
    branches = [
        step(f"s{branch}{depth}", source="root/out" if depth == 0 else None)
        for branch in range(6)
        for depth in range(4)
    ]
    workgraph = world.start(integers(1), step("root"), *branches, start=False)
    visit(workgraph=workgraph)
    expect(page.locator(".card")).to_have_count(25)
    boxes = page.locator(".node").evaluate_all(
        "nodes => Object.fromEntries(nodes.map(n => [n.dataset.key, n.getBoundingClientRect().toJSON()]))"
    )
    assert len(boxes) == 1 + 25 + 6
    for a, b in itertools.permutations(boxes.values(), 2):
        assert not (a["left"] <= b["left"] < a["right"] and a["top"] <= b["top"] < a["bottom"])
    chain = ["input items", "step root", *(f"step s5{depth}" for depth in range(4)), "output s53"]
    assert all(boxes[a]["bottom"] < boxes[b]["top"] for a, b in itertools.pairwise(chain))

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_data_steps_and_joins(world, page, visit):
    write_texts(world.directory, 3)
    (buffer := world.directory / "buffer").mkdir()
    world.configure(storage={"data": {"url": str(world.data)}, "buffer": {"url": str(buffer)}})
    compare = step(
        "compare",
        source="old/out",
        also={"other": "new/out"},
        tool={"inputs": {"other": {"type": "File[]"}}},
        driving_input="items",
        packer=plugin("ByPartner", partner_input="other"),
    )
    workgraph = world.run(
        TEXTS,
        step("old", after=["stage"]),
        step("new", source="items"),
        compare,
        backend="workers",
        data_management=[
            {"id": "stage", "operation": "replicate", "files": "items", "destination": "buffer"}
        ],
    )
    visit(workgraph=workgraph)
    expect(card(page, "stage")).to_contain_text(re.compile("replicate.*21 Bto buffer"))
    # The query feeds three steps, and `compare` is fed and delivers.
    for kind, count in {"": 7, ".partners": 1, ".after": 1}.items():
        expect(page.locator(f".edges .arrow{kind}")).to_have_count(count)
    visit(workgraph=workgraph, step="stage")
    expect(drawer(page).locator("td")).to_have_text(["buffer", "3", "21 B"])
    visit(workgraph=workgraph, step="compare")
    expect(drawer(page)).to_contain_text("Joinsnew")


def test_users_text_stays_text(world, port, page, visit):
    (world.directory / f"{MARKUP}.txt").write_text("x")
    document = world.write(
        plugin("Files", glob="*.txt"),
        step("A", f"echo '{MARKUP}'; exit 1", hooks=retries(max_errors=1)),
    )
    document.write_text(json.dumps(json.loads(document.read_text()) | {"label": MARKUP}))
    workgraph = world.client.submit(document, start=True).id
    world.settle()
    parcel = next(world.client.parcels(workgraph)).id
    of_step = {"workgraph": workgraph, "step": "A"}
    for view, shown in [
        ({}, ".entry"),
        ({"workgraph": workgraph}, ".heading"),
        (of_step | {"tab": "failures"}, ".cause pre"),
        (of_step | {"tab": "inputs"}, "tbody"),
        (of_step | {"parcel": parcel}, ".log"),
        ({"workgraph": MARKUP}, ".welcome"),
    ]:
        visit(MARKUP, **view)
        expect(page.locator(shown).first).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(1)

    policy = port.http.get("/").headers["content-security-policy"]
    assert {"default-src 'none'", "connect-src 'self'", "trusted-types 'none'"} <= set(
        policy.split("; ")
    )
    assert "unsafe" not in policy
    from_elsewhere = {"origin": "http://127.0.0.1:1", "access-control-request-method": "POST"}
    preflight = port.http.options("/v1/recover", headers=from_elsewhere)
    assert "access-control-allow-origin" not in preflight.headers
