"""Runs the CWL conformance suite's workflow tests through `tsworkers-cwl-runner`, on a new local cluster.

    uv run python -m tests.support.conformance SUITE

SUITE is a clone of github.com/common-workflow-language/cwl-v1.2. A test that does not pass is tried
with `tsworkers job run`, and the exit status is 1 if that passes it.
"""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from tests.support.homes import LocalHome
from tests.support.servers import short_directory

AT_ONCE = 3


def cwltest(home, suite, tool, selection):
    """Returns the ids of the tests that passed, and of the others. Under `-s` only their counts are right."""
    report = home.home.root.parent / "report.xml"
    options = ["--test", "conformance_tests.yaml", f"-j{AT_ONCE}", "--junit-xml", report]
    command = ["cwltest", *options, "--tool", tool, *selection]
    subprocess.run(command, cwd=suite, env=home.env, check=False)
    passed, others = [], []
    for case in ElementTree.parse(report).iter("testcase"):
        fault = any(part.tag in ("failure", "error", "skipped") for part in case)
        (others if fault else passed).append(case.get("file"))
    return passed, others


def jobs_by_step(client):
    """For each workgraph that completed, how many jobs each of its steps had."""
    reports = (client.status(summary.id) for summary in client.workgraphs())
    return [
        [step.parcels.get("Done", 0) for step in report.transformations]
        for report in reports
        if "Completed" in report.history
    ]


def main(suite):
    with short_directory() as directory:
        job_run = directory / "job-run"
        job_run.write_text('#!/bin/sh\nexec tsworkers job run "$@"\n')
        job_run.chmod(0o755)
        home = LocalHome(directory / "home", containers="none")
        try:
            home("up", "--slots", AT_ONCE)
            passed, others = cwltest(home, suite, "tsworkers-cwl-runner", ["--tags", "workflow"])
            jobs = jobs_by_step(home.client)
            missed = cwltest(home, suite, job_run, ["-s", ",".join(others)])[0] if others else []
        finally:
            home.stop()
    print(f"{len(passed)} passed, and {len(others)} did not: {' '.join(others)}")
    print(f"Of the latter, `job run` passes {len(missed)}.")
    print(f"{len(jobs)} workgraphs completed.")
    print(f"{sum(sum(steps) > 1 for steps in jobs)} of them had more than one job.")
    print(f"{sum(max(steps) > 1 for steps in jobs)} of them had more than one job in one step.")
    return int(bool(missed) or not passed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
