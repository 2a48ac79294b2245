"""What goes wrong, and what the user does, while the agents work."""

import asyncio
import contextlib
import subprocess
from collections import Counter

import psutil

from stoneforge.smithy.loop.leadership import current_leader
from tests.support.repos import write_files


class Faults:
    def __init__(self, team, editors, pieces, random):
        self._team, self._editors, self._pieces, self._random = team, editors, pieces, random
        self.counts = Counter()
        self.acknowledged = []
        """Titles of the tasks whose creation was confirmed."""
        self.commits = []
        """The user's commits on the target."""
        self.draft = None
        self.kills = Counter()
        """By task. No more than two each, or the last few tasks could never finish."""
        self._deck = []

    async def strike(self, spare_leader):
        """Drawn as from a deck, so that each kind has its turn even in a short run."""
        if not self._deck:
            self._deck = [
                *(self.kill_leader, self.kill_agent, self.kill_agent, self.delete_cache),
                *(self.commit, self.switch_branch, self.write, self.write, self.share),
            ]
            self._random.shuffle(self._deck)
        fault = self._deck.pop()
        if not (spare_leader and fault == self.kill_leader) and await fault() is not False:
            self.counts[fault.__name__] += 1

    async def kill_leader(self):
        leader = await current_leader(self._team.smithy)
        for editor in self._editors:
            if leader and editor.process.pid == leader.pid:
                await editor.kill()
                await editor.start()
                return True
        return False

    async def kill_agent(self):
        working = (await self._team.call("status", peek=True)).working
        working = [row for row in working if self.kills[row.id] < 2]
        for row in self._random.sample(working, len(working)):
            for pid in self._team.launches(row.id)[-1:]:
                with contextlib.suppress(psutil.Error):
                    agent = psutil.Process(pid)
                    if agent.environ().get("STONEFORGE_ROOT") == str(self._team.repo):
                        agent.kill()
                        self.kills[row.id] += 1
                        return True
        return False

    async def delete_cache(self):
        for path in (self._team.repo / ".stoneforge").glob("cache.db*"):
            path.unlink(missing_ok=True)

    async def write(self):
        title = f"Noted {len(self.acknowledged)}"
        await self._random.choice(self._editors).call("task/create", title=title, backlog=True)
        self.acknowledged.append(title)

    async def share(self):
        return (await self._team.sf("sync")).returncode == 0

    async def commit(self):
        """And leave an edit uncommitted."""
        self.commits.append(await self._commit(f"user/{len(self.commits)}"))
        self.draft = f"Draft {len(self.commits)}\n"
        write_files(self._team.repo, {"README.md": self.draft})

    async def switch_branch(self):
        name = f"side-{self.counts['switch_branch']}"
        await self._git("switch", "-qC", name)
        await self._commit(f"side/{name}")
        await asyncio.sleep(self._random.uniform(0.5, 3))
        await self._git("switch", "-q", "main")

    async def _commit(self, name):
        write_files(self._team.repo, {name: "The user's\n"})
        await self._git("add", name)
        await self._git("commit", "-qm", f"Add {name}", name)
        return name

    async def _git(self, *args):
        """As a person does, try again when git says that it is busy."""
        for _ in range(100):
            done = await asyncio.to_thread(
                subprocess.run, ["git", *args], cwd=self._team.repo, capture_output=True, text=True
            )
            if done.returncode == 0:
                return
            await asyncio.sleep(0.2)
        raise AssertionError(f"git {' '.join(args)}: {done.stdout}{done.stderr}")
