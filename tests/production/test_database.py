"""The job workers' role, the schema check, and backup and restore."""

import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy.exc import ProgrammingError

from tests.support.documents import group, integers, step
from tests.support.servers import server_programs
from tsworkers.cli import main
from tsworkers.db import migrations
from tsworkers.db.session import Database
from tsworkers.db.tables import metadata
from tsworkers.model.errors import Refused
from tsworkers.settings import Settings

BACK_UP = Path(__file__).parents[2] / "docs/how-to/back-up.md"


def url_of(world, user="tsworkers"):
    return world.settings.database_url.get_secret_value().replace("//tsworkers@", f"//{user}@")


def test_the_job_workers_role_reaches_only_jobs(world):
    world.start(integers(2), step("A"), backend="workers")
    world.settle("feed", "pack", "dispatch")
    world.sql("UPDATE worker_jobs SET queue = 'transfers' WHERE parcel_id = 1")
    url = url_of(world, "odd %25%22name")
    for _ in range(2):
        migrations.grant_jobs_role(world.runtime.database, url)

    def allowed(sql):
        try:
            return bool(db.execute(sql))
        except ProgrammingError as error:
            assert "permission denied" in str(error)  # noqa: PT017
            return False

    with closing(Database(Settings(database_url=url))) as database, database.session() as db:
        readable = {table for table in metadata.tables if allowed(f"SELECT FROM {table}")}
        assert readable == {"worker_jobs", "workers", "processes"}
        assert {table for table in metadata.tables if allowed(f"DELETE FROM {table}")} == {
            "workers"
        }
        assert not allowed("UPDATE processes SET process = '{}'")
        assert not allowed("UPDATE worker_jobs SET queue = 'transfers'")
        assert db.column("UPDATE worker_jobs SET job = '{}' RETURNING parcel_id") == [2]
    with pytest.raises(Refused, match="can reach every table"):
        migrations.grant_jobs_role(world.runtime.database, url_of(world))


def test_only_a_known_schema_is_used_and_only_an_older_one_upgraded(postgres):
    with (
        postgres.database("template0") as url,
        closing(Database(Settings(database_url=url))) as database,
    ):
        with pytest.raises(Refused, match="schema none.*db upgrade"):
            migrations.prepare(database, upgrading=False)
        migrations.prepare(database, upgrading=True)
        migrations.prepare(database, upgrading=False)
        with database.session() as db:
            db.execute("UPDATE alembic_version SET version_num = '9999'")
        for upgrading in (False, True):
            with pytest.raises(Refused, match="schema 9999.*Install the newer"):
                migrations.prepare(database, upgrading=upgrading)


def test_a_backup_taken_mid_run_is_restored_and_finishes(world, postgres, monkeypatch):
    """The commands are those of the manual."""
    dump, restore = re.findall(r"^ *(pg_(?:dump|restore) .*)", BACK_UP.read_text(), re.MULTILINE)
    workgraph = world.start(integers(6), step("A"), step("B", packer=group(2)), backend="workers")
    migrations.grant_jobs_role(world.runtime.database, url_of(world, "restored_jobs"))
    world.settle(until=lambda: world.counts(workgraph)["A"].get("Processed"))
    assert world.counts(workgraph)["A"].get("Assigned")

    def shell(command, url):
        env = {"PATH": str(server_programs()), "TSWORKERS_DATABASE_URL": url}
        subprocess.run(command, shell=True, env=env, cwd=world.directory, check=True)

    shell(dump, original := url_of(world))
    copy = shutil.copytree(world.data, world.directory / "copy")
    world.settle()

    with postgres.database("template0") as url:
        shell(restore, url)
        world.configure(database_url=url, storage={"data": {"url": str(copy)}})
        with monkeypatch.context() as env, pytest.raises(SystemExit, match="0"):  # noqa: PT012
            env.setenv("TSWORKERS_DATABASE_URL", url)
            env.setenv("TSWORKERS_SERVICE__JOBS_DATABASE_URL", url_of(world, "restored_jobs"))
            main(["db", "upgrade"])
        assert world.status(workgraph) == "Active"
        world.client.recover()
        world.settle()
        world.assert_completed(workgraph)
        assert world.delivered(workgraph, "B") == list("012345")
    world.configure(database_url=original)
