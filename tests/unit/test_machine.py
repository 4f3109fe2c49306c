import os

import pytest

from tsworkers import machine


@pytest.mark.parametrize(
    ("own", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "4096"}, 2, 4096),
        (
            "0::/a/b",
            {
                "a/cpu.max": "300000 100000",
                "a/b/cpu.max": "max 100000",
                "a/memory.max": "max",
                "a/b/memory.max": "8192",
            },
            3,
            8192,
        ),
        (
            "0::/a",
            {"a/cpu.max": "9900000 100000", "other/cpu.max": "1 1", "memory.max": "1"},
            64,
            1,
        ),
        (
            "4:memory:/pod\n2:cpu,cpuacct:/pod",
            {
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "cpu/pod/cpu.cfs_quota_us": "50000",
                "cpu/pod/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "4096",
            },
            1,
            4096,
        ),
    ],
)
def test_a_cgroup_or_one_above_it_limits_a_worker(tmp_path, monkeypatch, own, files, cores, memory):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert (machine.usable_cores(), machine.usable_memory_bytes()) == (cores, memory)


@pytest.mark.parametrize(
    ("visible", "gpus"), [("", []), ("-1", []), ("2, GPU-a1", ["2", "GPU-a1"])]
)
def test_a_workers_gpus(monkeypatch, visible, gpus):
    monkeypatch.setenv(machine.VISIBLE_GPUS, visible)
    assert machine.usable_gpus() == gpus
