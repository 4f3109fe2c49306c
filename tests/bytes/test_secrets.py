"""No secret is printed where it could land in a log."""

import os

import pytest

from tests.support.documents import integers, step


def test_the_dashboards_token_is_printed_only_on_a_terminal(user):
    document = user.write(integers(1), step("a"))
    for words in (["up"], ["up", "--json"], ["run", document]):
        printed = "".join(user.home.spawn(*words).communicate())
        assert ("http://127.0.0.1" in printed, "tsw_" in printed) == (True, False)
    terminal, screen = os.openpty()
    user.home.spawn("up", stdout=screen).communicate()
    assert b"#token=tsw_" in os.read(terminal, 4096)
    os.close(terminal)
    os.close(screen)


@pytest.mark.parametrize(
    "line",
    [
        "database_url: postgresql://me:hunter2@host/db: x",
        'database_url: "postgresql://me:hunter2@host/db',
        "database_url: *hunter2",
        "database_url: !hunter2 x",
        "database_url: hunter2\ndatabase_url: hunter2!",
        "storage: {s3: {url: 's3://b', options: {secret:hunter2}}}",
        "database_url:postgresql://me:hunter2@host/db",
    ],
)
def test_a_fault_in_the_settings_is_placed_but_not_quoted(user, monkeypatch, line):
    (config := user.folder / "config.yaml").write_text(f"local: true\n{line}\n")
    monkeypatch.setenv("TSWORKERS_CONFIG", str(config))
    message = user("validate", user.write(integers(1), step("a")), status=2)["message"]
    assert (str(config) in message, "hunter2" in message + user.said) == (True, False)
