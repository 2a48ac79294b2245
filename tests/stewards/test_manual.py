import asyncio
import shlex

from stoneforge.cli.main import run
from tests.support.manual import blocks
from tests.support.repos import write_files


async def test_the_commands_of_the_manual_run(team, monkeypatch):
    monkeypatch.chdir(team.repo)
    write_files(
        team.repo,
        {".stoneforge/playbooks/release.playbook.yaml": "".join(blocks("stewards.md", "yaml"))},
    )
    await team.configure(providers={"scripted": {"command": ["sh", "-c", "echo New > NOTES.md"]}})

    async with team.running():
        for line in "".join(blocks("stewards.md", "sh")).splitlines():
            assert await asyncio.to_thread(run, shlex.split(line)[1:]) == 0, line
        assert (await team.at_rest()).needs_you == ()

    assert team.git("show", "v1.2:NOTES.md") == "New"
