"""The files in config/, for plain hosts."""

import re
import shlex

import pytest
import typer.main

from tests.production.kubernetes import ROOT
from tsworkers.cli.main import app
from tsworkers.db.session import parse_url
from tsworkers.settings import load_settings

CONFIG = ROOT / "config"


@pytest.mark.parametrize("unit", sorted(CONFIG.glob("systemd/*")), ids=lambda unit: unit.stem)
def test_a_unit_has_a_valid_command_and_settings(unit, monkeypatch):
    fields = _assignments(unit)
    _, name, *options = shlex.split(fields["ExecStart"].replace("%i", "pack"))
    typer.main.get_command(app).commands[name].make_context(name, list(options))

    for variable, value in _assignments(_ours(fields["EnvironmentFile"])).items():
        monkeypatch.setenv(variable, str(_ours(value)) if value.startswith("/etc/") else value)
    settings = load_settings()
    assert (settings.local, settings.service.log_format) == (False, "json")
    assert settings.output_storage in settings.storage
    user = parse_url(settings.database_url.get_secret_value(), "database_url").username
    assert user == ("tsworkers_jobs" if "jobs" in options else "tsworkers")


def _assignments(file):
    return dict(re.findall(r"^(\w+)=(.*)", file.read_text(), re.MULTILINE))


def _ours(path):
    return CONFIG / path.removeprefix("/etc/tsworkers/")
