"""Making the sample repository, with its configuration and tasks."""

import shlex
import subprocess
import sys
from pathlib import Path

from stoneforge.cli.demo.sample import PROJECT, STEPS
from stoneforge.core.elements import Task
from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.api import Quarry
from stoneforge.quarry.config.text import set_config_key
from stoneforge.quarry.setup import initialize
from stoneforge.storage.git import Git


async def make_project(root: Path) -> None:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise StoneforgeError("ALREADY_EXISTS", f"{root} is not empty. Name a new folder.")
    for name, text in PROJECT.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    git = Git(root)
    await git("init -q -b main")
    # The demo must work where git has no identity yet, or would ask for a signing key.
    await git("config user.name", "Stoneforge demo")
    await git("config user.email demo@example.com")
    await git("config commit.gpgsign false")
    await git("add -A")
    await git("commit -q -F -", stdin="Start wordstat")

    workspace = await initialize(root, local=True)
    quote = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    settings = {
        "provider": "scripted",
        "providers.scripted.command": [sys.executable, "-P", "-m", "stoneforge.cli.demo.agent"],
        "merge.test_command": quote([sys.executable, "-m", "unittest"]),
    }
    for key, value in settings.items():
        set_config_key(workspace.directory, key, value)
    async with Quarry.open(root) as quarry, quarry.write() as batch:
        ids: dict[str, str] = {}
        for step in STEPS:
            blockers = [ids[key] for key in step.after]
            ids[step.key] = (
                await batch.create_task(Task(title=step.title), blocked_by=blockers)
            ).id
