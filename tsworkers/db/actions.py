"""Action lists and their results."""

from collections.abc import Sequence
from typing import NamedTuple

from tsworkers.db.session import Session, as_json
from tsworkers.model.hints import Plugin
from tsworkers.model.identity import Json
from tsworkers.model.proposals import Verdict
from tsworkers.model.statuses import ActionList, ActionResult

_LIST = """workgraph_key = %(key)s AND list = %(list)s
    AND transformation_id IS NOT DISTINCT FROM %(transformation)s"""
_RESET = "result = NULL, message = '', state = '{}', forced_by = NULL, epoch = epoch + 1"


class ActionRow(NamedTuple):
    id: int
    # Its transformation's name; None for the workgraph's own.
    transformation: str | None
    list: ActionList
    name: str
    args: Json
    result: ActionResult | None
    message: str
    state: Json
    forced_by: str | None
    epoch: int


_ACTIONS = """
    SELECT id, (SELECT name FROM transformations t WHERE t.id = transformation_id), list, name, args,
        result, message, state, forced_by, epoch
    FROM actions"""


def create(
    db: Session,
    key: int,
    transformation_id: int | None,
    list_: ActionList,
    plugins: Sequence[Plugin],
) -> None:
    db.execute(
        """
        INSERT INTO actions (workgraph_key, transformation_id, list, name, args)
        SELECT %(key)s, %(transformation)s, %(list)s, name, args
        FROM json_to_recordset(%(plugins)s) given (name text, args json)
        """,
        key=key,
        transformation=transformation_id,
        list=list_,
        plugins=as_json(plugins),
    )


def of_workgraph(db: Session, key: int) -> list[ActionRow]:
    return db.rows_as(ActionRow, f"{_ACTIONS} WHERE workgraph_key = %(key)s ORDER BY id", key=key)


def next_in(
    db: Session, key: int, transformation_id: int | None, list_: ActionList
) -> ActionRow | None:
    """The first action of a list that has not succeeded."""
    found = db.rows_as(
        ActionRow,
        f"{_ACTIONS} WHERE {_LIST} AND (result IN ('Passed', 'Done')) IS NOT TRUE ORDER BY id LIMIT 1",
        key=key,
        transformation=transformation_id,
        list=list_,
    )
    return found[0] if found else None


def reset_list(db: Session, key: int, transformation_id: int | None, list_: ActionList) -> None:
    db.execute(
        f"UPDATE actions SET {_RESET} WHERE {_LIST}",
        key=key,
        transformation=transformation_id,
        list=list_,
    )


def reset(db: Session, action_id: int) -> None:
    db.execute(f"UPDATE actions SET {_RESET} WHERE id = %(id)s", id=action_id)


def force(db: Session, action_id: int, author: str) -> None:
    db.execute(
        """
        UPDATE actions SET result = 'Passed', forced_by = %(author)s, epoch = epoch + 1
        WHERE id = %(id)s
        """,
        id=action_id,
        author=author,
    )


def record_if_epoch(db: Session, action_id: int, epoch: int, verdict: Verdict) -> bool:
    recorded = db.execute(
        """
        UPDATE actions SET result = %(result)s, message = %(message)s, state = %(state)s
        WHERE id = %(id)s AND epoch = %(epoch)s
        """,
        id=action_id,
        epoch=epoch,
        result=verdict.result,
        message=verdict.message,
        state=as_json(verdict.state),
    )
    return recorded.rowcount == 1
