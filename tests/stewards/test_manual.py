import asyncio
import re
import shlex
from pathlib import Path

from stoneforge.cli.main import run
from tests.support.repos import write_files


def blocks(language):
    page = (Path(__file__).parents[2] / "docs/stewards.md").read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE))


async def test_the_commands_of_the_manual_run(team, monkeypatch):
    monkeypatch.chdir(team.repo)
    write_files(team.repo, {".stoneforge/playbooks/release.playbook.yaml": blocks("yaml")})
    await team.configure(providers={"scripted": {"command": ["sh", "-c", "echo New > NOTES.md"]}})

    async with team.running():
        for line in blocks("sh").splitlines():
            assert await asyncio.to_thread(run, shlex.split(line)[1:]) == 0, line
        assert (await team.at_rest()).needs_you == ()

    assert team.git("show", "v1.2:NOTES.md") == "New"
