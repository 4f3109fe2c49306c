"""The docs' `console` blocks do what they show, and their links and tables are complete."""

import re
import shutil
import subprocess

import pytest
import typer

from tests.support.documents import EXAMPLES
from tsworkers.cli.main import app
from tsworkers.plugins import registry
from tsworkers.settings import Settings

ROOT = EXAMPLES.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *EXAMPLES.glob("**/*.md")])
END = "--- exit status"


@pytest.mark.parametrize(
    "page",
    [
        pytest.param("tutorial.md", marks=pytest.mark.long),
        "how-to/operate.md",
        "how-to/revise.md",
        "how-to/write-plugins.md",
    ],
)
def test_a_pages_commands_run_in_one_shell_and_print_what_it_shows(new_home, tmp_path, page):
    """Each shown line must be part of the output; `…` stands for anything."""
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    blocks = "".join(
        re.findall(r"```console\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    )
    steps = [step.splitlines() for step in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]
    script = "".join(f"{command}\necho {END} $?\n" for command, *_ in steps)
    ran = subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        env=new_home().env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=True,
    )
    results = re.findall(rf"(.*?){END} (\d+)\n", ran.stdout, re.DOTALL)
    for (command, *shown), (output, status) in zip(steps, results, strict=True):
        assert status == (command.partition("# exits ")[2] or "0"), f"{command}\n{output}"
        for line in shown:
            assert re.search(".*".join(map(re.escape, line.split(" … "))), output), (
                f"{command}\n{output}"
            )


def test_every_relative_link_leads_somewhere():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert [
        (page.name, target) for page, target in links if not (page.parent / target).exists()
    ] == []


def test_the_reference_names_every_command_plugin_and_setting():
    built_in = [
        name
        for kind in registry.KINDS
        for name, entry in registry.installed(kind).items()
        if entry.dist.name == "tsworkers"
    ]
    names = {
        "commands": typer.main.get_command(app).commands,
        "plugins": built_in,
        "settings": Settings.model_fields,
    }
    for page, expected in names.items():
        text = (ROOT / "docs" / "reference" / f"{page}.md").read_text().replace("```", "")
        words = set(re.findall(r"[\w-]+", " ".join(re.findall("`([^`]+)`", text))))
        assert set(expected) - words == set()
