"""Local mode's dashboard, on a real cluster."""

from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from tests.web.screen import expect_notice, expect_state, press
from tsworkers.client.waiting import Waited, wait
from tsworkers.local.link import dashboard_link
from tsworkers.model.requests import Selection


def status_of(link, token):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.get(
        link.partition("#")[0] + "v1/me", headers=headers, trust_env=False, timeout=90
    ).status_code


@pytest.mark.long
def test_the_chaos_demo_through_its_printed_link(new_home, page):
    home = new_home(poll_seconds=0.5)
    demo = home.spawn("demo", "--chaos", "--duration", 0, "--slots", 200, "--json")
    printed = next(line.split()[1] for line in demo.stderr if line.startswith("Dashboard:"))
    signed_in = home("up", "--show-token")[0]["dashboard"]
    link, token = f"{signed_in}&{printed.partition('#')[2]}", signed_in.partition("#token=")[2]
    assert (status_of(link, None), status_of(link, token)) == (401, 200)
    listening = {
        tuple(connection.laddr)
        for process in home.processes()
        for connection in process.net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", urlsplit(link).port)}
    assert printed.startswith(home("up")[0]["dashboard"] + "#workgraph=")

    page.goto(link)
    press(page, "Sign off")
    expect_notice(page, "Workgraph")

    while (waited := wait(home.client, "chaos", timeout=200))[0] is Waited.NEEDS_PERSON:
        for transformation in waited[1].transformations:
            if transformation.inputs.get("Problematic"):
                home.client.reset_inputs("chaos", transformation.name, Selection())
    expect_state(page, "Completed")
    simulate = home.finish(demo)[0]["transformations"][0]
    assert simulate["inputs"]["Split"] > 0
    assert simulate["parcels"]["Failed"] > 20

    # As after a restart, which brings another port.
    newer = dashboard_link(home.home, 1, with_token=True).partition("=")[2]
    assert (status_of(link, token), status_of(link, newer)) == (401, 200)
