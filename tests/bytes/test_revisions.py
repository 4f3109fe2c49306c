"""A revision delivers what a fresh run would, and runs only the jobs that this needs."""

import os
from pathlib import Path

import pytest

from tests.support.damage import rewrite, rot
from tests.support.documents import TEXTS, constant, indexed, plugin, step
from tests.support.waiting import eventually

SHEET = plugin("Files", list="sheet.csv")


class Production:
    """A document with a name of its own, whose jobs each leave a mark of what they made."""

    def __init__(self, user):
        self.user = user
        self.name = user.folder.parent.name
        self.document = f"{self.name}.cwl"
        self._marks = user.signals / "marks"
        self._marks.touch()

    def step(self, name, command='cat "$@"', **more):
        mark = f"echo {name}: $(sort out.txt) >> {self._marks}"
        return step(name, f"{{ {command}; }} > out.txt && {mark}", **more)

    def write(self, feeder, *steps):
        self.user.write(feeder, *steps, name=self.name)

    def write_chain(self, feeder=TEXTS, first='cat "$@"', last='cat "$@"', keys=()):
        """A job for each input, and then a merge."""
        packer = plugin("ByKey", keys=keys) if keys else plugin("All")
        self.write(feeder, self.step("a", first), self.step("m", last, packer=packer))

    def write_files(self, **texts):
        self.user.data.mkdir(exist_ok=True)
        for name, text in texts.items():
            (self.user.data / f"{name}.txt").write_text(f"{text}\n")

    def run(self, *options, status=0):
        return self.user("run", self.document, "--outdir", "out", *options, status=status)

    def revise(self, *options):
        workgraph = self.user("revise", self.name, "--start", *options)["id"]
        self.user.finish(workgraph)
        return workgraph

    def jobs(self):
        """Those that have run since this was last asked."""
        marks = sorted(self._marks.read_text().splitlines())
        self._marks.write_text("")
        return marks

    def delivered(self, output="m"):
        """Each file's lines."""
        files = (self.user.folder / "out" / output).iterdir()
        return sorted(" ".join(sorted(file.read_text().splitlines())) for file in files)

    def lfns(self, workgraph, output="m"):
        return sorted(file["lfn"] for file in self.user("outputs", workgraph)["outputs"][output])


@pytest.fixture
def production(user):
    return Production(user)


def counts(plan):
    return {each["name"]: (each["reused"], each["to_run"]) for each in plan["transformations"]}


def reused(report):
    return {each["name"]: each["reused"] for each in report["transformations"]}


def test_adding_touching_or_removing_a_file_runs_only_its_jobs(user, production):
    production.write_files(p=1, q=2)
    production.write_chain()
    first = production.run()["id"]
    assert production.jobs() == ["a: 1", "a: 2", "m: 1 2"]
    assert (production.run()["id"], production.jobs()) == (first, [])
    assert production.run("--dry-run")["resumes"]

    production.write_files(r=3)
    assert counts(production.run("--dry-run")) == {"a": (2, 1), "m": (0, 1)}
    assert user("status", production.name)["id"] == first
    assert reused(production.run()) == {"a": 2, "m": 0}
    assert "the files of input 'items' changed" in user.said
    assert (production.jobs(), production.delivered()) == (["a: 3", "m: 1 2 3"], ["1 2 3"])

    os.utime(user.data / "p.txt")
    (user.data / "q.txt").unlink()
    production.run()
    assert (production.jobs(), production.delivered()) == (["a: 1", "m: 1 3"], ["1 3"])


def test_a_rebuilt_secondary_file_is_noticed(user, production):
    production.write_files(p=1, q=2)
    for name, text in {"data/p.txt.i": "p", "data/q.txt.i": "q", "ref": "", "ref.i": "r"}.items():
        Path(name).write_text(f"{text}\n")
    with_reference = constant(ref="ref")
    with_reference["tool"]["inputs"]["ref"]["secondaryFiles"] = [".i"]
    production.write(
        TEXTS,
        production.step("a", 'cat "$1.i"', tool=indexed(".i")),
        production.step("m", 'cat "$1" "$2.i"', **with_reference),
    )
    production.run()
    production.jobs()

    Path("data/p.txt.i").write_text("p2\n")
    production.run()
    assert (production.jobs(), production.delivered()) == (["a: p2", "m: p2 r"], ["p2 r", "q r"])

    Path("ref.i").write_text("r2\n")
    production.run()
    assert production.jobs() == ["m: p2 r2", "m: q r2"]
    assert production.delivered() == ["p2 r2", "q r2"]


def test_revise_takes_a_new_constant_and_run_notices_when_it_is_put_back(user, production):
    production.write_files(p=1)
    Path("gain").write_text("old\n")
    production.write(TEXTS, production.step("m", **constant(gain="gain")))
    production.run()
    production.jobs()
    Path("gain").rename("gain.old")
    Path("gain").write_text("newer\n")
    production.revise()
    assert (production.jobs(), production.delivered()) == (["m: 1 newer"], ["1 newer"])

    Path("gain.old").replace("gain")
    production.run()
    assert (production.jobs(), production.delivered()) == ([], ["1 old"])


def test_each_edit_keeps_what_is_upstream_and_undoing_one_costs_nothing(user, production):
    production.write_files(p=1, q=2)
    production.write_chain()
    production.run()
    production.jobs()
    for letter in "xy":
        production.write_chain(last=f'sed s/^/{letter}/ "$@"')
        production.run()
        made = f"{letter}1 {letter}2"
        assert (production.jobs(), production.delivered()) == ([f"m: {made}"], [made])

    production.write_chain()
    w = production.run()["id"]
    assert (production.jobs(), production.delivered()) == ([], ["1 2"])
    user("audit", w)


def test_a_folder_holds_one_revisions_files_and_the_rest_are_moved_aside(user, production):
    production.write_files(p=1, q=2, r=3)
    production.write(TEXTS, production.step("a"), production.step("b", source="items"))
    first = production.run()["id"]
    (user.data / "p.txt").unlink()
    production.write_files(q=22)
    production.write(TEXTS, production.step("a"))
    second = production.run()["id"]
    assert production.delivered("a") == ["22", "3"]
    folders = {path.name.partition(".")[0]: path.name for path in Path("out").glob("?.*")}
    assert production.delivered(folders["a"]) == ["1", "2"]
    assert production.delivered(folders["b"]) == ["1", "2", "3"]
    assert not Path("out/b").exists()

    user("run", production.document)
    places = [line.partition(" under ")[2] for line in user.said.splitlines() if " under " in line]
    assert sorted(places) == [
        str(user.storage("data") / "workgraphs" / w / "a") for w in (first, second)
    ]


def test_late_files_in_the_catalogue_reach_a_query(user, production):
    def add(name, text, run):
        production.write_files(**{name: text})
        metadata = ("--meta", f"dataset={production.name}", "--meta", f"run={run}")
        user("files", "add", f"data/{name}.txt", *metadata)

    add("p", 1, run=1)
    add("q", 2, run=2)
    production.write_chain(plugin("Query", dataset=production.name), keys=["run"])
    production.run()
    production.jobs()

    add("r", 3, run=2)
    production.run()
    assert (production.jobs(), production.delivered()) == (["a: 3", "m: 2 3"], ["1", "2 3"])

    add("s", 4, run=3)
    os.utime(user.data / "p.txt")
    production.revise()
    assert (production.jobs(), production.delivered()) == (["a: 4", "m: 4"], ["1", "2 3", "4"])


def seeds(target):
    return plugin("Seeds", target_events=target)


def test_a_raised_target_runs_only_the_new_seeds(user, production):
    production.write(seeds(2), production.step("a", 'echo "$1"'))
    production.run()
    production.jobs()
    more = ("--set", "items.target_events=3")
    assert counts(user("revise", production.name, *more, "--dry-run")) == {"a": (2, 1)}
    revision = user("revise", production.name, *more)
    assert revision["status"] == "New"
    user("start", revision["id"])
    user.finish(revision["id"])
    assert (production.jobs(), production.delivered("a")) == (["a: 3"], ["1", "2", "3"])
    assert production.run()["id"] == revision["id"]

    production.revise()
    assert (production.jobs(), production.delivered("a")) == ([], ["1", "2", "3"])


def test_a_chain_of_remaining_runs_no_seed_twice(user, production):
    production.write_chain(seeds(2), 'echo "$1"')
    first = production.run()["id"]
    production.jobs()

    production.write_chain(seeds(3), 'echo "$1"')
    second = production.run("--from", production.name, "--remaining")["id"]
    assert (production.jobs(), production.delivered()) == (["a: 3", "m: 3"], ["3"])
    for again in (["--from", production.name], []):
        assert (production.run(*again, "--remaining")["id"], production.delivered()) == (
            second,
            ["3"],
        )

    again = ("revise", production.name, "--dry-run")
    assert (user(*again)["supersedes"], user(*again, "--remaining")["supersedes"]) == (True, False)
    production.revise("--remaining", "--set", "items.target_events=5")
    assert (production.jobs(), production.delivered()) == (["a: 4", "a: 5", "m: 4 5"], ["4 5"])
    assert [user("status", w)["superseded_by"] for w in (first, second)] == [None, None]


def test_remaining_after_a_halt_takes_inputs_that_passed_only_the_first_step(user, production):
    production.write_files(p=1, q=2)
    slow = f'if grep -q 2 "$1"; then {user.held_at("held")}; fi; cat "$1"'
    production.write(TEXTS, production.step("a"), production.step("m", slow))
    w = user("submit", production.document, "--start")["id"]
    user.await_signal("held")
    user.await_inputs(f"{w}/m", "Processed", 1)
    production.run("--remaining", status=1)
    assert "`drain` or `halt` it" in user.said
    user("halt", w, "--yes")
    user.finish(w)
    assert (production.jobs(), production.delivered()) == (["a: 1", "a: 2", "m: 1"], ["1"])

    user.let_go()
    production.run("--remaining")
    assert (production.jobs(), production.delivered()) == (["m: 2"], ["2"])


def test_a_name_means_the_revision_and_not_the_one_that_failed(user, production):
    production.write_files(p=1, q="bad")
    hooks = {"HandleFailedInput": {"hook": "RetryUntilMaxErrors", "args": {"max_errors": 1}}}
    production.write(TEXTS, production.step("a", 'grep -v bad "$1"', hooks=hooks))
    failed = production.run(status=3)["id"]
    assert production.jobs() == ["a: 1"]

    production.write(TEXTS, production.step("a", 'sed s/bad/2/ "$1"', hooks=hooks))
    fixed = production.run("--keep", "a")["id"]
    assert (production.jobs(), production.delivered("a")) == (["a: 2"], ["1", "2"])
    assert user("status", production.name)["id"] == fixed
    earlier = user("status", failed)
    assert (earlier["superseded_by"], earlier["needs_person"]) == (fixed, False)
    user("wait", failed, status=1)
    assert "superseded by" in user.said

    kept = {lfn: user("lineage", lfn)["kept_by"] for lfn in production.lfns(fixed, "a")}
    assert [bool(by) for lfn, by in kept.items() if failed in lfn] == [True]
    assert [by for lfn, by in kept.items() if fixed in lfn] == [None]
    assert any("--keep" in entry["message"] for entry in user("log", fixed))

    # What was kept is now on record under the new tool.
    production.revise()
    assert production.jobs() == []


def test_redo_runs_a_step_again_and_retires_its_earlier_results(user, production):
    production.write_files(p=1)
    outside = user.signals / "version"
    outside.write_text("old\n")
    production.write_chain(last=f'cat "$@" {outside}')
    production.run()
    production.jobs()
    outside.write_text("new\n")
    production.run("--redo", "m")
    assert (production.jobs(), production.delivered()) == (["m: 1 new"], ["1 new"])
    production.revise()
    assert (production.jobs(), production.delivered()) == ([], ["1 new"])


def test_each_name_is_a_line_and_from_shares_jobs_between_them(user, production):
    production.write_files(p=1)
    production.write_chain()
    one, two = f"{production.name}-1", f"{production.name}-2"
    first = production.run("--name", one)["id"]
    production.jobs()

    production.write_chain(last='sed s/^/x/ "$@"')
    second = production.run("--name", two, "--from", one)["id"]
    assert "supersedes nothing" in user.said
    assert (production.jobs(), production.delivered()) == (["m: x1"], ["x1"])
    assert production.run("--name", two, "--from", one)["id"] == second
    assert [user("status", name)["id"] for name in (one, two)] == [first, second]
    assert user("status", first)["superseded_by"] is None

    third = user("submit", production.document, "--from", one, "--start")["id"]
    user.finish(third)
    assert production.delivered() == ["x1"]
    assert (user("status", one)["id"], user("status", first)["superseded_by"]) == (third, third)


def test_new_and_simulated_workgraphs_take_over_nothing(user, production):
    production.write_files(p=1)
    production.write(TEXTS, production.step("a"))
    first = production.run()["id"]
    assert reused(production.run("--backend", "simulated", "--from", first)) == {"a": 0}
    production.run("--new")
    assert production.jobs() == ["a: 1", "a: 1"]
    assert user("status", first)["superseded_by"] is None


def test_a_withdrawn_file_is_left_out_until_it_is_restored(user, production):
    production.write_files(p=1, q=2, r=3)
    # No other test's files have this column.
    Path("sheet.csv").write_text("file,fill\ndata/p.txt,1\ndata/q.txt,1\ndata/r.txt,2\n")
    production.write_chain(SHEET, keys=["fill"])
    first = production.run()["id"]
    production.jobs()
    (bad,) = (f["lfn"] for f in user("files", "list", "--meta", "fill=2", "--meta", "step=m"))

    user("files", "withdraw", "--meta", "fill=2", "--reason", "magnet off")
    assert user("status", first)["tainted"] == [bad]
    assert [f["offenders"] for f in user("audit", first, status=1)["findings"]] == [[bad]]
    assert "magnet off" in user("files", "show", "data/r.txt")["withdrawn"]
    second = production.revise()
    assert (production.jobs(), production.delivered()) == ([], ["1 2"])

    assert user("files", "withdraw", "data/q.txt")["count"] == 1
    assert user("status", second)["tainted"] == production.lfns(second)
    production.run()
    assert "q.txt was withdrawn" in user.said
    assert (production.jobs(), production.delivered()) == (["m: 1"], ["1"])

    user("files", "restore", "data/q.txt")
    user("files", "restore", "--meta", "fill=2")
    user("audit", production.run()["id"])
    assert (production.jobs(), production.delivered()) == ([], ["1 2", "3"])


def test_a_lost_or_damaged_file_is_made_again_if_it_is_needed(user, production):
    production.write_files(p=1, q=2)
    production.write(TEXTS, production.step("a"), production.step("m"))
    first = production.run()["id"]
    production.jobs()
    made = {
        (name, file.read_text().strip()): file for name in "am" for file in user.stored(first, name)
    }
    made["a", "1"].unlink()
    made["a", "2"].unlink()
    rewrite(made["m", "2"], "damaged\n")
    second = production.run()["id"]
    assert (production.jobs(), production.delivered()) == (["a: 2", "m: 2"], ["1", "2"])

    # Only an audit reads a file whose size and time are as they were.
    (remade,) = user.stored(second, "m")
    rot(remade)
    user("audit", second, status=1)
    user("files", "withdraw", *(lfn for lfn in production.lfns(second) if second in lfn))
    production.revise()
    assert (production.jobs(), production.delivered()) == (["m: 2"], ["1", "2"])


@pytest.fixture
def in_flight(user, production):
    """A workgraph whose one job is running, and whose document has since been edited downstream."""
    production.write_files(p=1)
    hold_the_first = f"if [ ! -e {user.signals}/held ]; then {user.held_at('held')}; fi"
    slow = f'echo $$ >> {user.signals}/begun; {hold_the_first}; cat "$1"'
    production.write_chain(first=slow)
    w = user("submit", production.document, "--start")["id"]
    user.await_signal("held")
    production.write_chain(first=slow, last='sed s/^/x/ "$@"')
    yield w
    user.let_go()


def begun(user):
    return len((user.signals / "begun").read_text().splitlines())


def test_run_asks_about_jobs_in_flight_and_then_takes_them_over(user, production, in_flight):
    production.run(status=1)
    assert "1 job in flight" in user.said
    assert "--yes" in user.said
    assert user("status", production.name)["id"] == in_flight

    running = user.home.spawn(
        "run", production.document, "--yes", "--outdir", "out", "--json", cwd=user.folder
    )
    eventually(lambda: user("status", in_flight)["superseded_by"])
    user("delete", in_flight, "--yes", status=1)
    assert "not Completed yet" in user.said
    user.let_go()
    user.home.finish(running)
    assert (production.jobs(), production.delivered()) == (["a: 1", "m: x1"], ["x1"])
    assert begun(user) == 1

    user("delete", in_flight, "--yes")
    user("wait", in_flight, "--until", "Cancelled")
    user("audit", production.name)


def test_now_kills_the_jobs_in_flight_without_asking(user, production, in_flight):
    production.run("--now")
    assert (production.jobs(), production.delivered()) == (["a: 1", "m: x1"], ["x1"])
    assert begun(user) == 2


def test_a_cancelled_revision_leaves_the_earlier_one_paused(user, production, in_flight):
    def statuses():
        return {each["status"] for each in user("status", in_flight)["transformations"]}

    assert (user("pause", production.name)["count"], statuses()) == (2, {"Paused"})
    assert (user("resume", production.name)["count"], statuses()) == (2, {"Active"})

    w = user("submit", production.document, "--from", in_flight)["id"]
    user("resume", in_flight, status=1)
    assert "superseded" in user.said
    user("cancel", w, "--yes")
    user.let_go()
    user("wait", in_flight, status=3)
    assert (production.jobs(), statuses()) == (["a: 1"], {"Paused"})
    user("resume", in_flight)
    user.finish(in_flight)
    assert (production.jobs(), production.delivered()) == (["m: 1"], ["1"])


def test_delete_removes_only_the_files_that_no_other_workgraph_has(user, production):
    def stored():
        files = (file for w in line for name in "am" for file in user.stored(w, name))
        return sorted(" ".join(sorted(file.read_text().split())) for file in files)

    production.write_files(p=1, q=2)
    production.write_chain()
    line = [production.run()["id"]]
    for text in (22, 222):
        production.write_files(q=text)
        line.append(production.run()["id"])

    user("delete", line[0], status=1)
    assert stored() == ["1", "1 2", "1 22", "1 222", "2", "22", "222"]
    user("delete", line[0], "--yes")
    assert stored() == ["1", "1 22", "1 222", "22", "222"]
    user("delete", "--superseded", "--yes")
    assert stored() == ["1", "1 222", "222"]
    user("audit", production.name)
    assert user("delete", "--superseded")["count"] == 0
    production.run("--from", line[0], status=1)
    assert "deleted" in user.said
    user("outputs", line[0], "--outdir", "out", status=1)

    user("delete", production.name, "--yes")
    assert stored() == []
    assert sorted(file.name for file in user.data.iterdir()) == ["p.txt", "q.txt"]
    assert production.delivered() == ["1 222"]


def test_bad_use_says_what_is_wrong_and_changes_nothing(user, production):
    production.write_files(p=1)
    production.write_chain()
    run, revise = ("run", production.document), ("revise", production.name)
    for option in (["--remaining"], ["--keep", "a"], ["--redo", "a"]):
        user(*run, *option, status=2)
        assert "need an earlier workgraph" in user.said
    w = production.run()["id"]

    for words, status, message in [
        ((*run, "--keep", "mm"), 2, "no step 'mm'"),
        ((*run, "--redo", "mm"), 2, "no step 'mm'"),
        ((*run, "--keep", "a", "--redo", "a"), 2, "both kept and redone"),
        ((*run, "--remaining", "--redo", "a"), 2, "Choose one"),
        ((*run, "--from", "no-such-one"), 1, "No workgraph matches"),
        ((*run, "--name", "a/b"), 2, "a name cannot"),
        ((*revise, "--set", "glob=x"), 2, "INPUT.ARG"),
        ((*revise, "--set", "item.glob=x"), 1, "no fed input 'item'"),
        ((*revise, "--set", "items.glb=x"), 2, "glb"),
        ((*revise, "--set", f"items.glob={user.data}/*.none"), 2, "*.none"),
        (("delete",), 2, "name one workgraph"),
        (("delete", w, "--superseded"), 2, "name one workgraph"),
        (("pause", w), 1, "is Completed"),
        (("files", "withdraw"), 2, "Name the files"),
        (("files", "withdraw", "data/p.txt", "--meta", "run=1"), 2, "not both"),
        (("files", "withdraw", "data/p.txt", "data/no.txt"), 1, "no file"),
        (("files", "withdraw", "--meta", "no_such_key=1"), 1, "no_such_key=1"),
    ]:
        user(*words, status=status)
        assert message in user.said, words
    assert production.run()["id"] == w
