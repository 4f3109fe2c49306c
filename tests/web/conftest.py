import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.production.conftest import port  # noqa: F401
from tests.support.servers import need

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def page():
    """Fails the test on a script's error, a breach of the policy, or a request that leaves loopback.

    It is not shared, since Playwright's event loop would stay in the way of other tests.
    """
    chromium = need(shutil.which("chromium"), "chromium")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        yield page
        browser.close()
    assert faults == []


@pytest.fixture
def visit(page, port):  # noqa: F811
    """Opens a view of the world's dashboard, with a new token."""

    def visit(name="ada", role="operator", **view):
        page.goto(f"{port.url}/#{urlencode(view | {'token': port.token(name, role)})}")
        expect(page.locator("#session .user")).to_have_text(name)

    return visit
