"""The queue's own worktree, where commits are built and tested. Hold the queue's lock to use it."""

from __future__ import annotations

import hashlib
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoneforge.core.wording import clip
from stoneforge.smithy.landing.applying import (
    apply_change,
    commit_staged,
    conflicts_in,
)
from stoneforge.smithy.landing.approval import matching, protected_patterns
from stoneforge.smithy.landing.entries import Built, Entry, FixType, Place, TestRun
from stoneforge.smithy.landing.failures import places_in, without_escapes
from stoneforge.smithy.landing.messages import with_trailer
from stoneforge.smithy.processes import ShellResult
from stoneforge.smithy.worktrees import checkouts, furnishing
from stoneforge.smithy.worktrees.checkouts import Checkout
from stoneforge.smithy.worktrees.repository import git_for, top_of
from stoneforge.storage.git import Git, GitError
from stoneforge.storage.workspace import git_dir_of

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.smithy.api import Smithy

NAME = "_queue"
KEPT_RUNS = 500
_CACHES = ("node_modules", ".venv", "venv", "target", "vendor", ".gradle", ".tox", ".build")
"""Ignored folders that outlive a run. Any other leftover could make the next tree pass."""


@dataclass(frozen=True)
class Unfit:
    """Why a change could not be made into a commit, in a way that its author can mend."""

    type: FixType
    output: str = ""
    places: tuple[Place, ...] = ()


def run_id(config: Config, tree: str) -> str:
    facts = (tree, config.merge.test_command, config.worktree.setup)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


class Stand:
    def __init__(self, smithy: Smithy, config: Config) -> None:
        self.smithy, self.config = smithy, config
        self.path = checkouts.path_of(smithy.workspace, NAME)
        self.git = Git.confined(self.path)
        self._checkout: Checkout | None = None
        self._clean_at: str | None = None
        self._patterns: tuple[str, ...] = ()
        self._hooks: set[str] = set()

    async def discard(self) -> None:
        """After a crash: end what still runs here, and trust none of what it left."""
        await furnishing.end_strays(self.path)
        await checkouts.delete(self.smithy.workspace, self.path)

    async def _go_to(self, commit: str) -> Checkout:
        workspace = self.smithy.workspace
        if self._checkout is None:
            self._checkout = await self.smithy.records.get(Checkout, NAME)
        if self._checkout is None or not checkouts.is_whole(self.path):
            await checkouts.delete(workspace, self.path)
            await git_for(workspace)("worktree add -q --detach", self.path, commit)
            self._checkout = await checkouts.record(self.smithy, Checkout(id=NAME))
            # Commit hooks may need what setup installs. If it fails, a test run will say so.
            await self._furnish(self._checkout)
        if self._clean_at != commit:
            if git_dir := git_dir_of(self.path):
                (git_dir / "index.lock").unlink(missing_ok=True)
            await self.git("checkout -q -f --detach --no-recurse-submodules", commit)
            await self.git("clean -q -f -f -d")
        self._clean_at = None
        return self._checkout

    async def _furnish(self, checkout: Checkout) -> ShellResult | None:
        workspace, top = self.smithy.workspace, top_of(self.smithy.workspace)
        included = await furnishing.included_paths(top)
        await furnishing.copy_included(top, self.path, included)
        env = checkouts.environment(workspace, checkout)
        try:
            await furnishing.update_submodules(top, self.path)
        except GitError as error:
            return ShellResult(1, error.message, False, 0.0)
        return await furnishing.run_setup(workspace, self.config, self.path, env)

    async def build(self, entry: Entry, parent: str) -> Built | Unfit:
        """Commit the change on `parent`, with the user's hooks and signer.

        If `parent` has the change already, it is its own result.
        """
        strategy, git = self.config.merge.strategy, self.git
        await self._go_to(parent)
        top = top_of(self.smithy.workspace)
        if not self._patterns:
            self._patterns = await protected_patterns(Git(top), self.config)
            self._hooks = await furnishing.untracked_hooks(top)
        await furnishing.copy_included(top, self.path, self._hooks)
        base = (await git("merge-base", entry.head, parent, entry.base)).text
        if strategy == "merge" and await git.contains(parent, base):
            done = await git(
                "merge -q --no-ff --no-commit --no-rerere-autoupdate", entry.head, check=False
            )
            if done.status not in (0, 1):
                raise GitError("merge", done)
            applied = done.ok
        else:
            applied = await apply_change(git, base, entry.head)
        if not applied:
            return Unfit(FixType.MERGE_CONFLICT, places=await conflicts_in(git))
        if changed := (await git("diff-index --cached -z --name-only --no-renames HEAD")).names:
            message = with_trailer(entry.custom_message or entry.message, entry.id)
            complaint = await commit_staged(git, message, self.config.merge.hook_timeout)
            if complaint is not None:
                return Unfit(FixType.GENERAL, self._relative(complaint))
        commit, tree = (await git("rev-parse HEAD HEAD^{tree}")).text.split()
        if commit != parent and (await git("diff-files --quiet", check=False)).ok:
            self._clean_at = commit
        protected = matching(self._patterns, changed)
        return Built(
            parent=parent, commit=commit, tree=tree, strategy=strategy, protected=protected
        )

    async def set_up(self, commit: str) -> tuple[Checkout, ShellResult | None]:
        checkout = await self._go_to(commit)
        await self.git("clean -q -f -f -d -x", options={"-e": _CACHES})
        if (self.path / ".gitmodules").exists():
            tidy = "git reset -q --hard; git clean -qffd"
            await self.git("submodule -q foreach --recursive", tidy, check=False)
        return checkout, await self._furnish(checkout)

    async def test(self, commit: str, tree: str) -> TestRun:
        """Run setup and the tests on exactly this commit, and record what they said."""
        config, workspace = self.config, self.smithy.workspace
        assert config.merge.test_command
        checkout, result = await self.set_up(commit)
        preface = "worktree.setup failed, so no test ran:\n" if result and not result.ok else ""
        if result is None or result.ok:
            env = checkouts.environment(workspace, checkout)
            result = await furnishing.run_in(
                workspace, self.path, config.merge.test_command, env, config.merge.test_timeout
            )
        output = preface + self._relative(result.output)
        if result.timed_out:
            output += f"\nStopped after {result.duration:.0f} seconds."
        files = [] if result.ok else (await self.git("ls-files -z")).names
        run = TestRun(
            id=run_id(config, tree),
            passed=result.ok,
            failures=int(not result.ok),
            timed_out=result.timed_out,
            setup_failed=bool(preface),
            exit_code=result.exit_code,
            duration=result.duration,
            finished_at=time.time(),
            output=output[-4000:] if result.ok else clip(output, 32_000),
            places=places_in(output, files) if files else (),
        )
        return await self._record(run)

    async def _record(self, run: TestRun) -> TestRun:
        async with self.smithy.records.write() as tx:
            if earlier := await tx.get(TestRun, run.id):
                run = replace(run, failures=run.failures + earlier.failures)
                if run.passed and not earlier.passed:
                    run = replace(run, output=earlier.output[-16000:], places=earlier.places)
            await tx.put(run)
            kept = KEPT_RUNS if run.passed else KEPT_RUNS // 5
            await tx.delete(TestRun, *(r.id for r in (await tx.all(TestRun, run.scope))[:-kept]))
        return run

    def _relative(self, output: str) -> str:
        """With our own path in it, output would send the author to the wrong worktree."""
        text = without_escapes(output).replace(f"file://{self.path}/", "")
        return text.replace(f"{self.path}/", "").replace(str(self.path), ".")
