"""Tokens and roles, over a real TCP port."""

import re

import pytest

from tests.support.documents import action, integers, step
from tsworkers.client import Client
from tsworkers.model.errors import BadRequest, Refused

RANKS = ["viewer", "submitter", "owner", "operator", "admin"]
# The least that each route needs, where that differs from the rule in `least_rank`.
EXCEPTIONS = {
    "POST /v1/workgraphs": "submitter",
    "POST /v1/plans": "submitter",
    "POST /v1/files/search": "viewer",
    "POST /v1/workgraphs/{workgraph}/steps/{step}/inputs/search": "viewer",
    # The sign-off itself decides; see test_a_sign_off_needs_its_named_role.
    "POST /v1/workgraphs/{workgraph}/approve": "viewer",
    "GET /v1/doctor": "operator",
    "GET /v1/tokens": "admin",
    "POST /v1/tokens": "admin",
    "DELETE /v1/tokens/{token_id}": "admin",
}


def least_rank(method, path):
    rule = "viewer" if method == "GET" else "owner" if "{workgraph}" in path else "operator"
    return EXCEPTIONS.get(f"{method} {path}", rule)


@pytest.fixture
def client_of(port, monkeypatch):
    def client(name, *roles):
        monkeypatch.setenv("TSWORKERS_TOKEN", port.token(name, *roles))
        return Client(port.url)

    return client


def test_every_route_for_every_role_and_without_a_token(api, world, port, client_of):
    document = world.write(integers(1), step("A"))
    workgraph = client_of("owner", "submitter").submit(document, backend="simulated").id
    tokens = {rank: port.token(rank, rank.replace("owner", "submitter")) for rank in RANKS}
    values = {"workgraph": str(workgraph), "step": "A", "command": "drain", "verb": "rerun"}
    routes = [(m.upper(), path) for path, item in api.app.openapi()["paths"].items() for m in item]
    assert len(routes) > 25

    for method, path in [*routes, ("GET", "/v1/openapi.json")]:
        url = re.sub(r"{(\w+)}", lambda match: values.get(match[1], "999"), path)
        for stranger in (None, "tsw_wrong"):
            answer = port.call(stranger, method, url, json={})
            assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer"), path
        for rank, token in tokens.items():
            status = port.call(token, method, url, json={}).status_code
            allowed = RANKS.index(rank) >= RANKS.index(least_rank(method, path))
            assert status in ((200, 400, 404, 409) if allowed else (403,)), (rank, method, path)


def test_a_token_is_stored_hashed_expires_and_can_be_revoked(world, port):
    first, second = port.issue("ada", "operator"), port.issue("ada", "viewer", expires_in=3600)
    assert port.call(first["secret"], "GET", "/v1/me").json() == {
        "name": "ada",
        "roles": ["operator"],
    }
    stored = str(world.sql("SELECT * FROM tokens")) + str(port.owner.call("GET", "/v1/tokens"))
    assert first["secret"][4:] not in stored

    port.owner.call("DELETE", f"/v1/tokens/{first['id']}")
    assert port.call(first["secret"], "GET", "/v1/me").status_code == 401
    assert port.call(second["secret"], "GET", "/v1/me").status_code == 200
    world.sql("UPDATE tokens SET expires_at = expires_at - interval '1 hour'")
    assert port.call(second["secret"], "GET", "/v1/me").status_code == 401
    with pytest.raises(BadRequest, match="the system itself"):
        port.issue("core", "viewer")


def test_the_log_names_the_caller_and_a_submitter_steers_only_their_own(world, client_of):
    ada, bob = client_of("ada", "submitter"), client_of("bob", "submitter")
    workgraph = ada.submit(world.write(integers(1), step("A")), backend="simulated").id
    with pytest.raises(Refused, match="of ada needs the role 'operator'"):
        bob.steer("graph", "start")
    ada.steer("graph", "start")
    client_of("olga", "operator").steer(workgraph, "drain")
    assert {entry.author for entry in bob.log(workgraph)} == {"ada", "olga"}


@pytest.mark.parametrize("role", ["convener", None])
def test_a_sign_off_needs_its_named_role(world, port, client_of, role):
    approving = [action("ManualApproval", role=role)]
    document = world.write(integers(2, scouting_count=1), step("A"), approving=approving)
    owner = client_of("ada", "submitter")
    workgraph = owner.submit(document, backend="simulated", start=True).id
    world.settle()
    assert world.status(workgraph) == "ApprovingBlocked"

    lacking = [("ada", "submitter"), ("olga", "operator")] if role else [("carl", "convener")]
    for name, held in [*lacking, ("bob", "submitter"), ("vera", "viewer")]:
        token = port.token(name, held)
        for command in ("approve", "actions/force"):
            answer = port.call(token, "POST", f"/v1/workgraphs/{workgraph}/{command}", json={})
            assert answer.status_code == 403, (name, command)
    (client_of("carl", "convener") if role else owner).steer(workgraph, "approve")
    world.settle()
    world.assert_completed(workgraph)
    forced = world.sql("SELECT forced_by FROM actions WHERE name = 'ManualApproval'")
    assert forced == [("carl" if role else "ada",)]


@pytest.mark.parametrize("through", ["the API", "the database"])
def test_the_token_commands(world, port, cli, monkeypatch, through):
    if through == "the database":
        monkeypatch.delenv("TSWORKERS_SERVER")
        monkeypatch.setenv("TSWORKERS_DATABASE_URL", world.settings.database_url.get_secret_value())
    secret, said = cli("token", "create", "ada", "--role", "viewer", "--role", "opertor")
    assert "'opertor' is not built in" in said
    assert port.call(secret.strip(), "GET", "/v1/me").json()["name"] == "ada"
    assert "viewer, opertor" in cli("token", "list")[0]
    cli("token", "revoke", cli("token", "list", "--json")[0][0]["id"])
    assert port.call(secret.strip(), "GET", "/v1/me").status_code == 401
    assert "no token 99" in cli("token", "revoke", 99, status=1)[1]
