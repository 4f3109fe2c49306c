"""Random histories of a pipeline with pairs, a shared output, values, ranges and trees.

After each edit, `run` must deliver the bytes that the model gives, in order, by exactly the model's jobs.
`TSW_DATAFLOW_SEEDS=10-50 pytest tests/bytes/test_dataflow_revisions.py -m long` runs other seeds.
"""

import itertools
import json
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from tests.bytes import pipeline
from tests.bytes.pipeline import File

FIRST, END = map(int, os.environ.get("TSW_DATAFLOW_SEEDS", "1-2").split("-"))


class Project:
    def __init__(self, user, seed):
        self.user, self.dice, self.model = user, random.Random(seed), pipeline.Model()
        self.name, self.marks = user.folder.parent.name, user.signals / "marks"
        self.steps = pipeline.steps(self.dice)
        self.numbers, self.versions, self.rows = itertools.count(10), {}, []
        self.unarchived = []
        self.change_genome()
        for _ in range(3):
            self.add_row()

    def _write(self, name, count):
        self.versions[name] = version = next(self.numbers)
        padding = "-" * self.dice.randint(0, 9)
        Path(name).write_text("".join(f"{version}.{n}{padding}\n" for n in range(count)))
        # Two writes can fall within one tick of the file system's clock.
        os.utime(name, (version, version))

    def add_row(self):
        number, events = next(self.numbers), self.dice.randint(1, 4)
        row = [f"read{number}", f"mate{number}", self.dice.choice("xxy"), events]
        for name in row[:2]:
            self._write(name, events)
        self.rows.insert(self.dice.randint(0, len(self.rows)), row)

    def remove_row(self):
        if len(self.rows) > 1:
            self.rows.remove(self.dice.choice(self.rows))

    def reorder_rows(self):
        self.rows.append(self.rows.pop(0))

    def change_file(self):
        row = self.dice.choice(self.rows)
        self._write(self.dice.choice(row[:2]), row[3])

    def change_genome(self):
        self._write("genome.txt", 1)

    def edit_tool(self):
        self.dice.choice(self.steps).version ^= 1

    def edit_packer(self):
        args = self.dice.choice([step.args for step in self.steps if step.args])
        key = "size" if "size" in args else "fan_in"
        args[key] = 3 if args[key] == 2 else 2

    def archive(self):
        while self.unarchived:
            self.user("archive", workgraph := self.unarchived.pop(), "--yes")
            self.user("wait", workgraph, "--until", "Archived")
        self.model.archive_all()

    def _fed(self):
        def file(name, sample=None):
            lines = tuple(Path(name).read_text().splitlines())
            return File((name, self.versions[name]), lines, sample)

        return {
            "reads": [file(row[0], row[2]) for row in self.rows],
            "mates": [file(row[1], row[2]) for row in self.rows],
            "genome": [file("genome.txt")],
        }

    def run_and_check(self):
        rows = [["read", "mate", "sample", "events"], *self.rows]
        Path("sheet.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        Path("graph.cwl").write_text(
            json.dumps(pipeline.document(self.name, self.steps, self.marks))
        )
        self.marks.write_text("")
        streams, to_run = self.model.run(self.steps, self._fed())

        plan = self.user("run", "graph.cwl", "--dry-run")
        planned = {step["name"]: step["to_run"] for step in plan["transformations"]}
        # A dry run cannot know how many ranges a file will have that is not made yet.
        estimated = ("cut", "merge") if to_run["note"] else ()
        for name in {step.name for step in self.steps}.difference(estimated):
            assert planned.get(name, 0) == to_run[name], (name, plan)

        workgraph = self.user("run", "graph.cwl", "--outdir", "out")["id"]
        for name in pipeline.DELIVERED:
            found = sorted(tuple(f.read_text().splitlines()) for f in Path("out", name).iterdir())
            assert found == sorted(file.lines for file in streams[name]), name
        assert Counter(self.marks.read_text().split()) == to_run
        self.user("audit", workgraph)
        self.unarchived += [] if plan["resumes"] else [workgraph]


EDITS = [
    *[Project.add_row, Project.reorder_rows, Project.change_file, Project.edit_tool] * 2,
    *[Project.remove_row, Project.change_genome, Project.edit_packer, Project.archive],
]


def test_new_and_moved_rows_run_only_their_jobs(user):
    project = Project(user, seed=0)
    project.run_and_check()
    project.reorder_rows()
    project.add_row()
    project.run_and_check()


@pytest.mark.long
@pytest.mark.parametrize("seed", range(FIRST, END))
def test_any_history_delivers_what_a_fresh_run_would_by_only_the_stale_jobs(user, seed):
    project, story = Project(user, seed), []
    project.run_and_check()
    for _ in range(4):
        story.append(project.dice.choices(EDITS, k=project.dice.randint(1, 3)))
        for edit in story[-1]:
            edit(project)
        try:
            project.run_and_check()
        except AssertionError as error:
            error.add_note(f"after {[[edit.__name__ for edit in edits] for edits in story]}")
            raise
