"""What every backend that runs payloads must do."""

from tests.support.documents import group, plugin, step
from tests.support.waiting import eventually


def test_a_workgraph_runs_unchanged(site):
    world = site.world
    names = ["plain.txt", "a b, 'c' \"d\" $(touch x) `e` %a;.txt"]
    (world.directory / "data").mkdir(exist_ok=True)
    for name in names:
        (world.directory / "data" / name).write_text(f"{name}\n")
        (world.directory / "data" / f"{name}.idx").write_text("index\n")
    (world.directory / "data/reference/deep").mkdir(parents=True)
    (world.directory / "data/reference/deep/constant").write_text("constant\n")
    reference = {"class": "Directory", "location": "data/reference"}
    indexed = {"type": "File[]", "secondaryFiles": [".idx"], "inputBinding": {"position": 1}}
    workgraph = world.start(
        plugin("Files", glob="data/*.txt"),
        step(
            "copy",
            'for f; do cat "$f" "$f.idx"; done > out.txt',
            packer=group(2),
            tool={"inputs": {"items": indexed}},
        ),
        step(
            "merge",
            'cat "$1/deep/constant" "$2" > out.txt',
            tool={"inputs": {"reference": {"type": "Directory", "inputBinding": {}}}},
            also={"reference": "reference"},
        ),
        inputs={"reference": {"type": "Directory", "default": reference}},
        backend=site.name,
    )
    site.finish(workgraph)
    assert world.delivered(workgraph, "merge") == sorted([*names, "index", "index", "constant"])
    assert not list(site.spool.iterdir())
    assert world.sql("SELECT FROM batch_jobs UNION ALL SELECT FROM worker_jobs") == []


def test_each_job_is_reported_until_it_is_forgotten(site):
    site.world.sql("INSERT INTO workers VALUES ('idle', '{jobs}', 8, 8, 8000, 'infinity')")
    started = site.world.directory / "started"
    script = f"""
        mkdir {started}.1 2>/dev/null && echo it went wrong && exit 7
        mkdir {started}.2 2>/dev/null && kill -KILL $$
        touch {started}; sleep 600
    """
    tokens = site.dispatch(3, script)
    with site.running(), site.backend() as backend:
        assert backend.find([*tokens, "stranger"]) == set(tokens)
        eventually(lambda: started.exists() and len(site.ended()) == 2)
        [running] = set(tokens) - set(site.ended())
        for _ in range(2):
            backend.cancel([*tokens, "stranger"])
        assert site.outcome(running).ending == "cancelled"

        ended = site.ended()
        killed, failed = sorted(
            (ended[token] for token in tokens if token != running), key=lambda o: o.usage.exit_code
        )
        assert (failed.ending, failed.exceeded) == ("failed", None)
        assert failed.reason == "sh exited with code 7: it went wrong"
        assert "it went wrong\n" in [file.read_text() for file in site.world.stored()]
        assert (killed.ending, killed.exceeded) == ("failed", "memory")

        [first] = backend.poll(0, 1)
        assert [job.token for job in (first, *backend.poll(first.parcel_id, 9))] == tokens
        backend.forget(tokens[:2])
        assert backend.find(tokens) == set(site.ended()) == {tokens[2]}


def test_a_job_is_stopped_at_its_time_limit(site):
    [token] = site.dispatch(1, "sleep 600", time_limit_seconds=1)
    with site.running():
        outcome = site.outcome(token)
    assert (outcome.ending, outcome.exceeded) == ("failed", "time")
