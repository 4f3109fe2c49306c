"""The migrations, the declared tables and the published contracts agree."""

import pytest

from tests.support.published import SCHEMA, contracts
from tsworkers.db import migrations
from tsworkers.db.session import Database
from tsworkers.settings import Settings

CATALOG = """
    SELECT format('%%s.%%s %%s %%s %%s %%s %%s', c.relname, attname, format_type(atttypid, atttypmod), attnotnull,
                  attidentity, attcollation::regcollation, pg_get_expr(adbin, adrelid)) || coalesce(reloptions::text, '')
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT enumtypid::regtype || ' ' || enumlabel FROM pg_enum
"""


@pytest.mark.parametrize("name", sorted(path.name for path in SCHEMA.iterdir()))
def test_each_published_contract_is_what_the_code_generates(name):
    assert (SCHEMA / name).read_text() == contracts()[name], (
        "run `uv run python -m tests.support.published`"
    )


def test_the_migrations_build_the_declared_schema(postgres):
    def described(template, ddl=None):
        with postgres.database(template) as url:
            database = Database(Settings(database_url=url))
            with database.session() as db:
                if ddl:
                    db.execute(ddl)
                else:
                    assert migrations.current(db) == migrations.HEAD
                found = {line for line in db.column(CATALOG) if "alembic_version" not in line}
            database.close()
            return found

    assert described("migrated") == described("template0", (SCHEMA / "tsworkers.sql").read_text())
