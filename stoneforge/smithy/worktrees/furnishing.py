"""What a fresh checkout lacks before it can run: local files, submodules, packages and a port."""

from __future__ import annotations

import asyncio
import shutil
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from stoneforge.smithy.processes import ShellRequest, ShellResult, end_tree, run_shell
from stoneforge.smithy.worktrees.repository import top_of
from stoneforge.storage.git import Git

if TYPE_CHECKING:
    from stoneforge.quarry.config import Config
    from stoneforge.storage.workspace import Workspace

INCLUDE_FILE = ".worktreeinclude"


async def included_paths(root: Path) -> tuple[str, ...]:
    """The untracked files and folders of the user's checkout that `.worktreeinclude` names."""
    if not (root / INCLUDE_FILE).is_file():
        return ()
    found = await Git(root)(
        "ls-files -z --others --ignored --directory", options={"--exclude-from": INCLUDE_FILE}
    )
    names = {name.rstrip("/") for name in found.names if ".stoneforge/" not in name}
    # Git also lists a folder whose files all match, but only those files are the user's.
    return tuple(sorted(names - {str(up.as_posix()) for n in names for up in Path(n).parents}))


async def copy_included(root: Path, worktree: Path, names: Iterable[str], *, again: bool) -> None:
    """Copy what is missing. With `again`, single files are replaced too."""

    def copy() -> None:
        for name in names:
            source, copied = root / name, worktree / name
            if not source.exists() or not copied.parent.resolve().is_relative_to(worktree):
                continue
            if again and source.is_file() and not copied.is_dir():
                copied.unlink(missing_ok=True)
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
    """Check out submodules, from the user's copies where they have the commit: no network."""
    if not (worktree / ".gitmodules").is_file():
        return
    git = Git.confined(worktree)
    listed = await git(r"config -z -f .gitmodules --get-regexp ^submodule\..*\.path$", check=False)
    links = {entry.partition("\t")[2] for entry in (await git("ls-files -z --stage")).names}
    for key, _, path in (entry.partition("\n") for entry in listed.names):
        if path not in links:
            continue
        name = key.removesuffix(".path")
        local = git.with_env(
            GIT_CONFIG_COUNT="3",
            GIT_CONFIG_KEY_0=f"{name}.url",
            GIT_CONFIG_VALUE_0=str(root / path),
            GIT_CONFIG_KEY_1=f"{name}.active",
            GIT_CONFIG_VALUE_1="true",
            GIT_CONFIG_KEY_2="protocol.file.allow",
            GIT_CONFIG_VALUE_2="always",
        )
        if not (root / path / ".git").exists():
            await git("submodule update -q --init --checkout", paths=[path])
        elif not (await local("submodule update -q --checkout", paths=[path], check=False)).ok:
            await git("submodule sync -q", paths=[path])
            await git("submodule update -q --init --checkout", paths=[path])
        await update_submodules(root / path, worktree / path)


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
