"""Commands that manage API tokens."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import connect

if TYPE_CHECKING:
    from tsworkers.db.session import Session

app = args.group("Manage API tokens. Needs the admin role, or the installation's own settings.")


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Whose it is, as owner and as author in logs.")],
    role: Annotated[
        list[str],
        typer.Option(help="viewer, submitter, operator, admin, or a ManualApproval's. Repeatable."),
    ],
    days: Annotated[int, typer.Option(min=1, max=3650, help="Until it expires.")] = 90,
) -> None:
    """Make a token, and print its secret this once."""
    from pydantic import ValidationError

    from tsworkers.model.access import DAY_SECONDS, Rank, TokenRequest, account_name
    from tsworkers.model.errors import BadRequest, explain

    try:
        request = TokenRequest(name=name, roles=role, expires_in=days * DAY_SECONDS)
    except ValidationError as error:
        raise BadRequest(f"Cannot make this token: {explain(error)}") from None
    token = _ask(lambda tokens, db: tokens.issue(db, request, account_name()), "POST", request)
    terminal.result(token, token["secret"])
    terminal.say(f"Token {token['id']} expires in {days} days. Give it as TSWORKERS_TOKEN.")
    for named in sorted(set(role) - set(Rank)):
        terminal.say(f"'{named}' is not built in: it views, and signs off approvals that name it.")


@app.command("list")
def list_() -> None:
    """List the tokens, without their secrets."""
    from tsworkers.model.limits import PAGE_ROWS

    rows: list[dict[str, Any]] = []
    while page := _page(rows[-1]["id"] if rows else 0, PAGE_ROWS):
        rows += page
        if len(page) < PAGE_ROWS:
            break
    cells = (
        (
            t["id"],
            t["name"],
            ", ".join(t["roles"]),
            t["expires_at"][:10],
            (t["revoked_at"] or "")[:10],
        )
        for t in rows
    )
    terminal.result(rows, terminal.table(["ID", "NAME", "ROLES", "EXPIRES", "REVOKED"], cells))


@app.command()
def revoke(token: Annotated[int, typer.Argument(metavar="ID", min=0, max=2**63 - 1)]) -> None:
    """Revoke a token, from its next call on."""
    changed = _ask(lambda tokens, db: tokens.revoke(db, token), "DELETE", None, token)
    terminal.result(changed, changed["message"])


def _page(after: int, limit: int) -> Any:
    return _ask(lambda tokens, db: tokens.listed(db, after, limit), "GET", after=after, limit=limit)


def _ask(
    directly: Callable[[Any, "Session"], object],
    method: str,
    body: object = None,
    *path: object,
    **query: Any,
) -> Any:
    """Through the API, or else straight from the database, which is how the first token is made."""
    from contextlib import closing

    from pydantic_core import to_jsonable_python

    from tsworkers.client.transport import Transport, route
    from tsworkers.settings import load_settings

    if os.environ.get("TSWORKERS_SERVER") or (settings := load_settings()).local:
        with connect(), closing(Transport(None)) as transport:
            return transport.call(method, route("tokens", *path), body, **query)

    from tsworkers.db import migrations
    from tsworkers.db.session import Database
    from tsworkers.operations import tokens

    with closing(Database(settings)) as database, database.session() as db:
        migrations.require_head(db)
        return to_jsonable_python(directly(tokens, db))
