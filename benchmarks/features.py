"""Each feature at a usual size and at ten times it. Linear work takes about ten times as long."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Cluster, cluster, timed
from tests.support.documents import action, group, integers, plugin, retries, step, workgraph
from tsworkers.client.transport import Transport
from tsworkers.model.requests import NewFiles

PARTNER = {"inputs": {"partner": {"type": "File[]", "inputBinding": {}}}}
PACKERS = {
    "BySize": {"group_size": "1 kB"},
    "FixedSize": {"group_size": 20},
    "ByRun": {"group_size": 20},
    "ByGroupSizeRun": {"group_size": "1 kB", "keep_storage_together": True},
    "ByKey": {"keys": ["run"]},
    "All": {},
    "ByShare": {"destinations": {"x": 1, "y": 2}, "group_size": 20},
}


def _get(api: Transport, path: str) -> None:
    with api.stream("GET", f"/v1/{path}") as response:
        response.read()


def archive(ours: Cluster) -> None:
    w = ours.client.status("graph").id
    ours.client.steer(w, "archive")
    ours.until(w, lambda report: report.status == "Archived")


def features(ours: Cluster, count: int) -> Iterator[tuple[str, Callable[[], object]]]:
    folder = ours.folder / str(count)
    folder.mkdir()
    for number in range(count):
        (folder / str(number)).write_text("x" * (number % 97))
    (table := folder / "files.csv").write_text(
        "file,run,set\n" + "".join(f"{n},{n // 50},{count}\n" for n in range(count))
    )
    query = plugin("Query", set=count, scouting_fraction=0.1)

    def run(feeder, *steps, options=("--backend", "simulated"), **hint):
        return lambda: ours("run", workgraph(folder, feeder, *steps, **hint), "--new", *options)

    yield "files add", lambda: ours.client.add_files(NewFiles(storage="host", table=str(table)))
    yield "files list", lambda: ours("files", "list", "--meta", f"set={count}", "--limit", 0)
    for name, arguments in PACKERS.items():
        yield f"Query and {name}", run(query, step("a", packer=plugin(name, **arguments)))
    join = step(
        "join",
        source="a/out",
        also={"partner": "b/out"},
        tool=PARTNER,
        driving_input="items",
        packer=plugin("ByPartner", partner_input="partner", group_size=20),
    )
    yield "join", run(query, step("a"), step("b", source="items"), join)
    yield "audit", lambda: ours("audit", "graph")
    yield "inputs list", lambda: ours("inputs", "list", "graph/a", "--limit", 0)
    yield "parcels list", lambda: ours("parcels", "list", "graph/a", "--limit", 0)
    yield "outputs list", lambda: list(ours.client.outputs("graph", "join"))
    yield "lineage", lambda: ours.client.lineage(str(folder / "0"))
    api = Transport(f"unix:{ours.home.api_socket}")
    pages = ("", "/why", "/picture", "/events", "/log", "/actions", "/steps/a/failures")
    for path in ("board", "metrics", *(f"workgraphs/graph{page}" for page in pages)):
        yield f"GET {path}", partial(_get, api, path)
    lookup = step(
        "lookup",
        also={"partner": "raw"},
        tool=PARTNER,
        driving_input="items",
        packer=plugin("AncestorLookup", partner_input="partner", group_size=20),
    )
    raw = {"raw": {"type": "File[]", "dirac:Feeder": query}}
    yield "AncestorLookup", run(query, step("a"), lookup, inputs=raw)
    yield "archiving", lambda: archive(ours)
    staging = [
        {
            "id": "stage",
            "operation": "replicate",
            "files": "items",
            "destination": "tape",
            "packer": group(100),
        }
    ]
    yield (
        "delayed inputs",
        run(query, step("a", after=["stage"], packer=group(20)), data_management=staging),
    )
    yield (
        "scouting",
        run(query, step("a", packer=group(20)), approving=[action("CheckSuccessRate")]),
    )
    faulty = ("--backend", "simulated", "--partial-rate", 0.5, "--failure-rate", 0.2)
    yield (
        "splits",
        run(
            integers(count),
            step("a", packer=group(10), hooks=retries(max_errors=99, backoff_seconds=0)),
            options=faulty,
        ),
    )
    yield (
        "replication",
        run(plugin("Query", set=count, end_run=count // 500), options=(), data_management=staging),
    )
    long = workgraph(
        folder,
        integers(1),
        *(step(f"s{n}", f"true {n}") for n in range(max(count // 500, 1))),
        name="long",
    )
    yield "validation", lambda: ours("validate", long)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=10_000, help="the usual size")
    usual = parser.parse_args().inputs
    with cluster(up=False) as ours:
        (tape := Path(ours.folder, "tape")).mkdir()
        ours.env["TSWORKERS_STORAGE__TAPE__URL"] = str(tape)
        ours("up")
        small = {name: timed(work) for name, work in features(ours, usual)}
        for name, work in features(ours, 10 * usual):
            large = timed(work)
            print(
                f"{name}: {small[name]:.3f} s, then {large:.3f} s ({large / small[name]:.1f}x)",
                flush=True,
            )


if __name__ == "__main__":
    main()
