"""A job in real Apptainer, which is fetched from conda-forge once."""

import os
import shutil
import subprocess

import pytest

from tests.support.documents import TEXTS, step, write_texts
from tests.support.servers import need
from tsworkers.cwl import containers
from tsworkers.local import programs


@pytest.fixture
def image(tmp_path, monkeypatch):
    """Builds an image of busybox alone."""
    need(os.geteuid() == 0, "root")
    fetched = programs.fetch("apptainer", ["apptainer 1.4.*"], print)
    busybox = need(shutil.which("busybox"), "busybox (.ci/apptainer.packages)")
    root, images = tmp_path / "root", tmp_path / "images"
    (root / "bin").mkdir(parents=True)
    images.mkdir()
    shutil.copy(busybox, root / "bin")
    for name in ("sh", "cat"):
        (root / "bin" / name).symlink_to("busybox")
    (root / "mark").write_text("in the image\n")
    # As in an image from Docker that has no entry point.
    (runscript := root / ".singularity.d/runscript").parent.mkdir()
    runscript.write_text('#!/bin/sh\nexec "$@"\n')
    runscript.chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{fetched}")
    monkeypatch.setenv("CWL_SINGULARITY_CACHE", str(images))
    monkeypatch.setenv("APPTAINER_CACHEDIR", str(tmp_path / "cache"))
    monkeypatch.setenv(containers.VARIABLE, "apptainer")
    subprocess.run(["apptainer", "--quiet", "build", images / "tiny.sif", root], check=True)
    return str(images / "tiny.sif")


@pytest.mark.long
def test_a_job_runs_in_apptainer_and_cannot_write_to_its_input(world, image, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    write_texts(world.directory, 1)
    script = (
        '(echo more >> "$1"); cat /mark "$1" > out.txt; echo "gpu $CUDA_VISIBLE_DEVICES" >> out.txt'
    )
    tool = {"requirements": {"DockerRequirement": {"dockerImageId": image}}}
    workgraph = world.run(TEXTS, step("a", script, tool=tool), backend="workers")
    world.assert_completed(workgraph)
    assert world.delivered(workgraph, "a") == ["gpu 3", "in the image", "line 0"]
