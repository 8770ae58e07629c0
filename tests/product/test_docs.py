"""Runs what the README and the docs show, each page in an empty folder with `examples/`.

    ```sh                   is run if it calls oddfellows
    ```python               is run, after the page's earlier Python
    ```toml file=NAME       is saved under that name, as is any block with file=
    ```sh sketch            needs the reader's own files or hosts, so it is only parsed

Every `oddfellows` command must parse, every job and policy must load, and every link must lead
somewhere.
"""

import re
import shlex
import shutil
import tomllib
from dataclasses import dataclass

import click
import pytest

from oddfellows import cli
from oddfellows.algorithms.job import Job, load_job
from oddfellows.party.config import Dataset
from oddfellows.party.policy import Policy
from support.commands import free_addresses, started
from support.data import ROOT

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]
FENCE = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\S*/)?oddfellows ([^\n#>|&;]*)", re.MULTILINE)
SET_UP = re.compile(
    r"^(make|pip|git|docker|source|\.|\S*python3? (-m|benchmarks/\S+)) (?!=).*$", re.M
)
ELSEWHERE = re.compile(r"://|--address (?!localhost:)")
REFERENCE = (ROOT / "docs/reference.md").read_text()

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@dataclass
class Block:
    language: str
    marks: str
    text: str

    @property
    def commands(self):
        is_shell = self.language in ("sh", "bash")
        return COMMAND.findall(self.text.replace("\\\n", " ")) if is_shell else []


def blocks(page):
    return [Block(*found) for found in FENCE.findall(page.read_text())]


def saving(name, text):
    return f"mkdir -p $(dirname {name})\nprintf %s {shlex.quote(text)} > {name}\n"


def script_of(page):
    script, python = "", ""
    for block in blocks(page):
        if name := re.search(r"file=(\S+)", block.marks):
            script += saving(name[1], block.text)
        elif "sketch" in block.marks:
            continue
        elif block.language == "python":
            python += block.text
        elif block.commands:
            script += SET_UP.sub("", block.text)
    if python:
        script += saving("page.py", python) + "python page.py\n"
    assert not ELSEWHERE.search(script), "mark a block that names another host as a sketch"
    addresses = set(re.findall(r"localhost:\d+", script))
    for address, free in zip(addresses, free_addresses(len(addresses)), strict=True):
        script = script.replace(address, free)
    return script


@each_page
def test_what_a_page_shows_runs(page, tmp_path):
    folder, log = tmp_path / "reader", tmp_path / "log"
    folder.mkdir()
    if (ROOT / "examples").exists():
        shutil.copytree(ROOT / "examples", folder / "examples")
    command = ["bash", "-exo", "pipefail", "-c", script_of(page)]
    with started(command, folder, log, MPLBACKEND="agg") as shell:
        assert shell.wait(300) == 0, log.read_text()[-3000:]


@each_page
def test_every_command_parses(page):
    for line in [command for block in blocks(page) for command in block.commands]:
        command, words = cli.oddfellows, shlex.split(line)
        while isinstance(command, click.Group) and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts}
        used = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert used <= options | {"--help"}, line


@each_page
def test_every_job_and_policy_loads(page):
    for block in blocks(page):
        if block.language == "toml" and "sketch" not in block.marks:
            settings = tomllib.loads(block.text)
            for dataset in settings.get("datasets", {}).values():
                Dataset(**dataset)
            is_whole = settings.keys() > {"columns"} and isinstance(settings["columns"], dict)
            if is_whole and "taxonomy" not in block.text:
                load_job(settings)


@each_page
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", FENCE.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_setting_and_command():
    for key in {*Job.model_fields, *Policy.model_fields}:
        assert f"| `{key}` |" in REFERENCE
    for name, command in cli.oddfellows.commands.items():
        for inner in getattr(command, "commands", [""]):
            assert f"`{name} {inner}".strip() in REFERENCE
