"""A pytest plugin that fails a run of the whole suite unless its tests took every edge."""

import pytest

from tests.support.spec import EDGES

taken = set()


def pytest_runtest_logreport(report):
    taken.update(
        edge for name, edges in report.user_properties if name == "edges" for edge in edges
    )


def _missing(config):
    option = config.option
    narrowed = option.keyword or option.collectonly or option.lf or option.markexpr != "not long"
    whole = config.args_source is pytest.Config.ArgsSource.TESTPATHS and not narrowed
    return sorted(EDGES - taken) if whole and not hasattr(config, "workerinput") else None


def pytest_sessionfinish(session):
    if _missing(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if (missing := _missing(config)) is not None:
        verdict = f"NOT TAKEN: {', '.join(missing)}" if missing else f"all {len(EDGES)} taken"
        terminalreporter.write_line(f"state machine edges: {verdict}")
