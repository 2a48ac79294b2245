"""The manual's commands exist, its links lead somewhere, and its walk-through works."""

import ast
import re
import shlex
import subprocess
from pathlib import Path

import click
import pytest

from stoneforge.cli.routing import Noun, root_command
from stoneforge.quarry.config.text import read_config_text
from tests.agents.driving import require_agent
from tests.agents.harness import model  # noqa: F401
from tests.agents.steps import Call, Say, Write
from tests.support.manual import blocks
from tests.support.repos import git, make_repo
from tests.support.team import SF
from tests.support.terminal import shell

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def unknown_words(line):
    """The subcommand, or the options, that `sf` does not have."""
    root, words = root_command(), shlex.split(line, comments=True)[1:]
    command = root
    if words and re.fullmatch("[a-z-]+", words[0]) and not words[0].startswith("-"):
        _, command, words = root.resolve_command(click.Context(root, resilient_parsing=True), words)
        if command is None:
            return line.split()[1:2]
        if isinstance(command, Noun) and words and re.fullmatch("[a-z][a-z-]*", words[0]):
            return words[:1]
    known = {"--help", *options_of(command)}
    return [word for word in words if re.fullmatch("--?[a-z-]+", word) and word not in known]


def options_of(command):
    return {name for param in command.params for name in (*param.opts, *param.secondary_opts)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_link_exists(page):
    text = page.read_text(encoding="utf-8")
    lines = re.findall(r"`(sf [^`]+)`", text) + re.findall(r"(?m)^(sf [^|;&\\\n]+)", text)
    assert {line: words for line in lines if (words := unknown_words(line))} == {}
    links = re.findall(r"\]\(([^):#]+)[#)]", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_a_command_that_does_not_exist_is_noticed():
    assert unknown_words("sf task fly") == ["fly"]
    assert unknown_words("sf task list --json --fast") == ["--fast"]


async def test_the_examples_for_agents_run(team, monkeypatch):
    monkeypatch.chdir(team.repo)
    assert read_config_text(*blocks("agents.md", "yaml")).problems == []
    names, [code] = {}, blocks("agents.md", "python")
    await eval(compile(code, "agents.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert (await team.task(names["second"].id)).assignee == names["queued"].agent.id


def test_the_first_hour(model, tmp_path):  # noqa: F811
    require_agent("claude-code")
    repo = make_repo(tmp_path / "project", {"Makefile": "test:\n\ttrue\n"})
    titles = ["Add a --version", "Add the export end", "Add the export but", "Correct", "Read rows"]
    for number, title in enumerate(titles):
        model.script(f"Title: {title}", Write(f"{number}.txt", title), Call("task_complete"))

    def add_task(request):
        plan = re.search(r"draft plan (el-\w+)", request.text)[1]
        return Call("task_create", title="Read rows", plan=plan)

    model.script("import CSV files", add_task, Say("One task."), Say("That one covers them."))
    ids, answers = {}, {"press Enter to decline:": "1", "[y/N]": "y"}

    def answer_until_done():
        screen = terminal.screen().rstrip()
        for prompt in filter(screen.endswith, answers):
            terminal.enter(answers[prompt])
            terminal.until(lambda prompt=prompt: not terminal.screen().rstrip().endswith(prompt))
        return re.search(r"Exit \d+\n\$$", screen) and screen

    with shell(repo, (120, 80)) as terminal:
        terminal.enter("export PAGER=cat")
        for line in "".join(blocks("first-hour.md", "sh")).splitlines():
            terminal.enter("clear")
            terminal.see_no("Exit")
            terminal.enter(re.sub("TASK|PLAN", lambda m: ids[m[0]], line) + "; echo Exit $?")
            screen = terminal.until(answer_until_done, line)
            waits = "Landed 0 of 1" in screen and "--version" in line
            assert f"Exit {int(waits)}" in screen, screen
            for name, command in (("TASK", "task approve"), ("PLAN", "plan start")):
                if found := re.search(rf"sf {command} (el-\w+)", screen):
                    ids[name] = found[1]

    assert [(repo / f"{number}.txt").read_text() for number in range(5)] == titles
    assert git(repo, "status", "--porcelain") == ""
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", str(repo), str(clone))
    ready = subprocess.run([*SF, "task", "ready"], cwd=clone, capture_output=True, text=True)
    assert "Document the export format" in ready.stdout
