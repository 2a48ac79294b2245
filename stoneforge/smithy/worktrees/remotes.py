"""Which commit stands for the target: the local branch's, or with push or pr mode the remote's."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from stoneforge.core.errors import StoneforgeError
from stoneforge.storage.git import Git

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config

NETWORK_TIMEOUT = 120.0


class Unreachable(StoneforgeError):
    """The remote did not answer. Asking again later may work."""

    def __init__(self, message: str) -> None:
        super().__init__("GIT_ERROR", message)


@dataclass
class _Fetch:
    """Shared by those who want the same branch at once: git's own ref locks do not wait."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    began: float = 0.0
    commit: str | None = None


_fetches: WeakValueDictionary[tuple[object, ...], _Fetch] = WeakValueDictionary()


def uses_remote(config: Config) -> bool:
    return config.merge.push or config.merge.mode == "pr"


async def remote_for(git: Git, config: Config, target: str) -> str:
    names = (await git("remote")).text.splitlines()
    if config.merge.remote:
        wanted = [config.merge.remote]
    elif len(names) == 1:
        wanted = names
    else:
        wanted = [await git.setting(f"branch.{target}.remote") or "", "origin"]
    if found := next((name for name in wanted if name in names), None):
        return found
    have = f"its remotes are {', '.join(names)}" if names else "it has no remote"
    raise StoneforgeError(
        "GIT_ERROR",
        f"Landing is set to push, but this repository gives nowhere to push {target}: {have}. "
        "Set merge.remote, or turn off merge.push and merge.mode: pr.",
    )


async def fetch(git: Git, remote: str, branch: str) -> str | None:
    """The remote branch's commit as of now, or None if the remote has no such branch."""
    asked = time.monotonic()
    shared = _fetches.setdefault((git.directory, remote, branch), _Fetch())
    tracking = f"refs/remotes/{remote}/{branch}"
    async with shared.turn:
        if shared.began <= asked:
            began = time.monotonic()
            done = await git(
                "fetch -q --no-tags --no-write-fetch-head --no-recurse-submodules",
                remote,
                f"+refs/heads/{branch}:{tracking}",
                timeout=NETWORK_TIMEOUT,
                check=False,
            )
            if not done.ok and "couldn't find remote ref" not in done.errors:
                raise Unreachable(f"{branch} could not be fetched from {remote}: {done.complaint}")
            shared.commit = await git.commit_id(tracking) if done.ok else None
            shared.began = began
        return shared.commit


async def known_base(git: Git, config: Config, target: str) -> str:
    """The ref that stands for the target, as far as we know without the network."""
    if uses_remote(config):
        tracking = f"refs/remotes/{await remote_for(git, config, target)}/{target}"
        if await git.commit_id(tracking):
            return tracking
    return f"refs/heads/{target}"


async def fetched_base(git: Git, config: Config, target: str) -> str:
    """The commit on which work starts and lands."""
    if uses_remote(config) and (
        commit := await fetch(git, await remote_for(git, config, target), target)
    ):
        return commit
    ref = f"refs/heads/{target}"
    if commit := await git.commit_id(ref):
        return commit
    if target == config.merge.target_branch:
        # Named in the configuration but not made yet, like the review preset's branch.
        theirs = (await git("for-each-ref --format=%(refname)", f"refs/remotes/*/{target}")).text
        await git("update-ref", ref, theirs.partition("\n")[0] or "HEAD", "", check=False)
        if commit := await git.commit_id(ref):
            return commit
    raise StoneforgeError("GIT_ERROR", f"The target branch {target} does not exist.")
