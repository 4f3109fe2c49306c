"""The schema. Migrations and schema/tsworkers.sql are tested against it.

Tables with a row per input or parcel have no foreign keys, which would cost a fifth of the write
rate; `tsworkers audit` checks those links instead.
"""

from typing import Any

import sqlalchemy as sa

from tsworkers.db.tables import access, backends, bookkeeping, catalogue, revisions, workgraphs  # noqa: F401
from tsworkers.db.tables.columns import metadata


def ddl() -> str:
    """The statements that create the whole schema."""
    statements: list[str] = []

    def collect(statement: Any, *_: object, **__: object) -> None:
        text = str(statement.compile(dialect=engine.dialect)).strip()
        statements.append("\n".join(line.rstrip() for line in text.expandtabs(4).splitlines()))

    engine = sa.create_mock_engine(sa.make_url("postgresql+psycopg2://"), collect)
    metadata.create_all(engine, checkfirst=False)
    # SQLAlchemy keeps a table's indexes in a set; sort them, so that the text is stable.
    indexes = sorted(text for text in statements if " INDEX " in text.partition("(")[0])
    return "".join(
        f"{text};\n\n" for text in [*(s for s in statements if s not in indexes), *indexes]
    )
