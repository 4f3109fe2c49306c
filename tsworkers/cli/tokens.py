"""Commands that manage API tokens."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from tsworkers.cli import arguments as args
from tsworkers.cli import terminal
from tsworkers.cli.connection import connect

if TYPE_CHECKING:
    from tsworkers.client import Client
    from tsworkers.operations.tokens import Tokens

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

    from tsworkers.model.access import DAY_SECONDS, Rank, TokenRequest
    from tsworkers.model.errors import BadRequest, explain

    try:
        request = TokenRequest(name=name, roles=role, expires_in=days * DAY_SECONDS)
    except ValidationError as error:
        raise BadRequest(f"Cannot make this token: {explain(error)}") from None
    with _token_store() as store:
        token = store.create_token(request)
    terminal.result(token, token.secret)
    terminal.say(f"Token {token.id} expires in {days} days. Give it as TSWORKERS_TOKEN.")
    for named in sorted(set(role) - set(Rank)):
        terminal.say(f"'{named}' is not built in: it views, and signs off approvals that name it.")


@app.command("list")
def list_() -> None:
    """List the tokens, without their secrets."""
    with _token_store() as store:
        found = list(store.tokens())
    rows = (
        (
            t.id,
            t.name,
            ", ".join(t.roles),
            t.expires_at.date(),
            t.revoked_at and t.revoked_at.date(),
        )
        for t in found
    )
    terminal.result(found, terminal.table(["ID", "NAME", "ROLES", "EXPIRES", "REVOKED"], rows))


@app.command()
def revoke(token: Annotated[int, typer.Argument(metavar="ID", min=0, max=2**63 - 1)]) -> None:
    """Revoke a token, from its next call on."""
    with _token_store() as store:
        changed = store.revoke_token(token)
    terminal.result(changed, changed.message)


@contextmanager
def _token_store() -> Iterator["Client | Tokens"]:
    """Yield the API client, or else direct database access, which is how the first token is made."""
    from tsworkers.settings import load_settings

    if os.environ.get("TSWORKERS_SERVER") or (settings := load_settings()).local:
        with connect() as connection:
            yield connection.client
        return
    from tsworkers.db import migrations
    from tsworkers.db.session import Database
    from tsworkers.model.access import account_name
    from tsworkers.operations.tokens import Tokens

    with closing(Database(settings)) as database, database.session() as db:
        migrations.require_head(db)
        yield Tokens(db, account_name())
