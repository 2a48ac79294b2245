import ast
import shlex

import pytest

from stoneforge.cli import manual
from stoneforge.core.lines import parse_line
from stoneforge.quarry.config.text import read_config_text
from tests.support.manual import DOCS, blocks
from tests.support.repos import write_files


@pytest.mark.parametrize("page", manual.PAGES)
def test_generated_pages_are_current(page):
    current = manual.current(DOCS / page) == (DOCS / page).read_text(encoding="utf-8")
    assert current, "Run `python -m stoneforge.cli.manual`."


async def test_the_python_examples_run(repo, monkeypatch):
    monkeypatch.chdir(repo)
    names = {}
    for block in blocks("python-api.md", "python"):
        await eval(compile(block, "python-api.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert names["task"].status == "backlog"


def test_the_storage_pages_run_and_their_line_is_genuine(sf, repo):
    [wrapped] = blocks("storage.md", "json")
    assert not parse_line(wrapped.replace("\n ", "").strip().encode()).edited
    for line in "".join(blocks("upstream.md", "sh") + blocks("storage.md", "sh")).splitlines():
        sf("", *shlex.split(line, True)[1:])
    sf("task create Signed")
    assert '"signature"' in (repo / ".stoneforge/sync/elements.jsonl").read_text().splitlines()[-1]
    assert "warning" not in sf("doctor")


def test_the_shell_examples_run(sf, repo):
    [playbook], [config] = blocks("tasks.md", "yaml"), blocks("configuration.md", "yaml")
    assert read_config_text(config).problems == []
    write_files(repo, {".stoneforge/playbooks/release.playbook.yaml": playbook})
    api = ""
    for line in "".join(blocks("tasks.md", "sh") + blocks("configuration.md", "sh")).splitlines():
        words = shlex.split(line.removeprefix("api=$(").rstrip(")").replace("$api", api), True)
        printed = sf("", *words[1:])
        api = printed.strip() if line.startswith("api=") else api
    assert "Announce 1.10" in sf("task blocked")
