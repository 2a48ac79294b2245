"""What a fresh checkout lacks before it can run: local files, submodules, packages and a port."""

from __future__ import annotations

import asyncio
import shutil
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from stoneforge.smithy.processes import ShellRequest, ShellResult, end_tree, run_shell
from stoneforge.smithy.worktrees.repository import LITTER, hooks_folder, top_of
from stoneforge.storage.git import Git

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.storage.workspace import Workspace

INCLUDE_FILE = ".worktreeinclude"


async def included_paths(root: Path) -> tuple[str, ...]:
    """The untracked files and folders of the user's checkout that each worktree needs too."""
    return tuple(sorted({*await _named(root), *await untracked_hooks(root)}))


async def _named(root: Path) -> set[str]:
    if not (root / INCLUDE_FILE).is_file():
        return set()
    found = await Git(root)(
        "ls-files -z --others --ignored --directory", options={"--exclude-from": INCLUDE_FILE}
    )
    # A bare `.env` also matches inside installed packages, and half a package shadows the whole.
    patterns = (root / INCLUDE_FILE).read_text(encoding="utf-8", errors="replace")
    foreign = {".stoneforge", *(name for name in LITTER if name not in patterns)}
    names = {name.rstrip("/") for name in found.names if foreign.isdisjoint(name.split("/"))}
    # Git also lists a folder whose files all match, but only those files are the user's.
    return names - {up.as_posix() for name in found.names for up in Path(name).parents}


async def untracked_hooks(root: Path) -> set[str]:
    """A relative core.hooksPath, such as husky's, is looked up in each worktree.

    Where it is missing, git commits without hooks and says nothing.
    """
    folder = await hooks_folder(root)
    if root not in folder.parents or {".git", ".."} & set(folder.relative_to(root).parts):
        return set()
    name = folder.relative_to(root).as_posix()
    is_tracked = (await Git(root)("ls-files -z", paths=[name])).data
    return {name} if folder.is_dir() and not is_tracked else set()


async def copy_included(root: Path, worktree: Path, names: Iterable[str]) -> None:
    """Copy what is missing. A file that the commit has is never replaced."""

    def copy() -> None:
        for name in names:
            source, copied = root / name, worktree / name
            if not source.exists() or not copied.parent.resolve().is_relative_to(worktree):
                continue
            if copied.exists() or copied.is_symlink():
                continue
            copied.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, copied, symlinks=True)
            else:
                shutil.copy2(source, copied)

    if names:
        await asyncio.to_thread(copy)


async def update_submodules(root: Path, worktree: Path) -> None:
    """Check out submodules, from the user's copies where they have the commit: no network.

    `submodule init` and `sync` are avoided, because they write to the user's configuration.
    """
    if not (worktree / ".gitmodules").is_file():
        return
    git = Git.confined(worktree)
    listed = await git(r"config -z -f .gitmodules --get-regexp ^submodule\..*\.path$", check=False)
    for key, _, path in (entry.partition("\n") for entry in listed.names):
        if not (await git("ls-files --stage", paths=[path])).text.startswith("160000 "):
            continue
        name, theirs, ours = key.removesuffix(".path"), root / path, worktree / path
        active = {f"{name}.active": "true"}
        if not (theirs / ".git").exists():
            # One that the user has left empty may be private, and they do without it.
            await _update(git, path, active, check=not theirs.is_dir())
        else:
            local = {**active, f"{name}.url": str(theirs), "protocol.file.allow": "always"}
            if not await _update(git, path, local, check=False):
                url = await Git(theirs).setting("remote.origin.url")
                if url and (ours / ".git").exists():
                    await Git.confined(ours)("remote set-url origin", url)
                await _update(git, path, active, check=True)
        await update_submodules(theirs, ours)


async def _update(git: Git, path: str, settings: dict[str, str], *, check: bool) -> bool:
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for n, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
    done = await git.with_env(**env)("submodule update -q --checkout", paths=[path], check=check)
    return done.ok


async def run_setup(
    workspace: Workspace, config: Config, worktree: Path, env: dict[str, str]
) -> ShellResult | None:
    if not config.worktree.setup:
        return None
    return await run_in(
        workspace, worktree, config.worktree.setup, env, config.worktree.setup_timeout
    )


async def run_in(
    workspace: Workspace, worktree: Path, command: str, env: dict[str, str], timeout: float
) -> ShellResult:
    """Run a trusted command, marked so that `end_strays` finds it after we were killed."""
    return await run_shell(
        ShellRequest(
            command=command,
            cwd=str(worktree / workspace.root.relative_to(top_of(workspace))),
            env=env,
            timeout=timeout,
            output_limit=256 * 1024,
            marker=str(worktree),
        )
    )


async def end_strays(worktree: Path) -> None:
    await end_tree(str(worktree))


def free_port(taken: set[int]) -> int:
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            if (port := int(probe.getsockname()[1])) not in taken:
                return port
