"""Running git: off the event loop, bounded in time, never prompting, and with text kept as text.

Only the first argument of a call is read as a command line, and it is always a literal. Whatever
comes from a user or an agent goes in as a value, a path or standard input.
"""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, LiteralString

from stoneforge.core.errors import StoneforgeError

TIMEOUT = 600.0
"""Seconds. Long enough to check out a very large repository."""
TIMED_OUT = -1
OLDEST = (2, 31)
_GRACE = 2.0

# Threads of our own: thirty slow checkouts must not starve the loop's default pool.
_THREADS = ThreadPoolExecutor(48, "git")
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_EDITOR": "true",
    "GIT_MERGE_AUTOEDIT": "no",
    # Looking must not take the index lock from under the user or an agent.
    "GIT_OPTIONAL_LOCKS": "0",
}
# Started from a git hook or an editor's git client, we would inherit these, and act on another
# repository or index, or have our paths and diffs read in another way.
_INHERITED = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_DIFF_OPTS"),
)


@dataclass(frozen=True)
class Output:
    status: int
    data: bytes
    errors: str

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace").strip()

    @property
    def names(self) -> list[str]:
        """The fields of output that was asked for with `-z`."""
        return [os.fsdecode(name) for name in self.data.split(b"\0") if name]

    @property
    def complaint(self) -> str:
        lines = f"{self.text}\n{self.errors}".splitlines()
        return "\n".join(line for line in lines if not line.startswith("hint:")).strip()[-8000:]


class GitError(StoneforgeError):
    def __init__(self, command: str, output: Output) -> None:
        self.verb = next(word for word in command.split() if word != "-c" and "=" not in word)
        super().__init__("GIT_ERROR", f"git {self.verb} failed: {output.complaint}")
        self.output = output


@dataclass(frozen=True)
class Git:
    directory: Path
    env: Mapping[str, str] | None = None

    @classmethod
    def confined(cls, worktree: Path, env: Mapping[str, str] | None = None) -> Git:
        """For a worktree inside the user's checkout: if broken, it must not stand for that one."""
        return cls(worktree, {**(env or {}), "GIT_CEILING_DIRECTORIES": str(worktree.parent)})

    def with_env(self, **env: str) -> Git:
        return Git(self.directory, {**(self.env or {}), **env})

    async def __call__(
        self,
        command: LiteralString,
        *values: str | Path,
        options: Mapping[LiteralString, str | tuple[str, ...]] | None = None,
        paths: Iterable[str] | None = None,
        stdin: str | Iterable[str] | None = None,
        timeout: float = TIMEOUT,
        grace: float = _GRACE,
        check: bool = True,
    ) -> Output:
        """Run `git <command> <options> <values> -- <paths>`.

        An option is passed as `--name=value`, or as two words if it is short. A `stdin` that is
        not a string is a list of names, each ended by NUL. Paths never act as patterns. If the
        caller is cancelled, git has `grace` more seconds to finish.
        """
        words = ["git", "-C", str(self.directory), *command.split()]
        for name, given in (options or {}).items():
            for value in (given,) if isinstance(given, str) else given:
                words += [f"{name}={value}"] if name.startswith("--") else [name, value]
        for value in map(str, values):
            if value.startswith("-") or "\0" in value:
                raise StoneforgeError("INVALID_INPUT", f"{value!r} is not a name that git accepts.")
            words.append(value)
        if paths is not None:
            words += ["--", *(f":(literal){path}" for path in paths)]
        if stdin is not None and not isinstance(stdin, str):
            stdin = "".join(f"{name}\0" for name in stdin)

        abandoned = threading.Event()
        try:
            output = await asyncio.get_running_loop().run_in_executor(
                _THREADS, _run, words, self.env or {}, stdin, timeout, grace, abandoned
            )
        finally:
            abandoned.set()
        if check and not output.ok:
            raise GitError(command, output)
        return output

    async def commit_id(self, revision: str) -> str | None:
        found = await self("rev-parse --verify -q", f"{revision}^{{commit}}", check=False)
        return found.text if found.ok else None

    async def resolve(self, *revisions: str) -> list[str | None]:
        """The id of each, or None where there is no such object, in one call."""
        asked = "".join(f"{revision}\n" for revision in revisions)
        found = await self("cat-file --batch-check=%(objectname)", stdin=asked)
        return [None if " " in line else line for line in found.text.splitlines()]

    async def contains(self, commit: str, ancestor: str) -> bool:
        return (await self("merge-base --is-ancestor", ancestor, commit, check=False)).ok

    async def changed(self, base: str, head: str) -> list[str]:
        return (await self("diff-tree -r -z --name-only --no-renames", base, head)).names

    async def setting(self, name: str) -> str | None:
        return (await self("config --get", name, check=False)).text or None


@cache
def _library() -> Any:
    for name in _INHERITED:
        os.environ.pop(name, None)
    try:
        import git
    except ImportError as error:
        raise StoneforgeError(
            "GIT_ERROR", "git is not on PATH. Install it, then try again."
        ) from error
    if (version := git.Git().version_info) < OLDEST:
        found, needed = (".".join(map(str, numbers)) for numbers in (version, OLDEST))
        raise StoneforgeError("GIT_ERROR", f"This is git {found}. Install {needed} or later.")
    return git


def _run(
    words: list[str],
    env: Mapping[str, str],
    stdin: str | None,
    timeout: float,
    grace: float,
    abandoned: threading.Event,
) -> Output:
    # LANGUAGE alone keeps messages in English; hooks keep the user's character set.
    env = {**_ENVIRONMENT, "LC_ALL": os.environ.get("LC_ALL", ""), **env}
    for pause in (0.02, 0.1, 0.5, 0):
        with ExitStack() as stack:
            source = None
            if stdin is not None:
                source = stack.enter_context(tempfile.TemporaryFile())
                source.write(stdin.encode(errors="surrogateescape"))
                source.seek(0)
            # A session of its own has no terminal to prompt on, and ends with all its hooks.
            running = (
                _library()
                .Git()
                .execute(words, istream=source, as_process=True, env=env, start_new_session=True)
            )
            output = _wait(running.proc, timeout, grace, abandoned)
        # Git trips over a worktree that another git is halfway through adding or removing.
        if output.status != 128 or not any(
            sign in output.errors for sign in ("/commondir", "Invalid path '")
        ):
            break
        time.sleep(pause)
    return output


def _wait(
    process: subprocess.Popen[bytes], timeout: float, grace: float, abandoned: threading.Event
) -> Output:
    deadline = time.monotonic() + timeout
    while True:
        exited = process.poll() is not None
        try:
            data, errors = process.communicate(timeout=0.25)
        except subprocess.TimeoutExpired as partial:
            data, errors = partial.stdout or b"", partial.stderr or b""
            # Having exited, git is done, even if something a hook started still holds the pipes.
            if not exited:
                if abandoned.is_set():
                    deadline = min(deadline, time.monotonic() + grace)
                if time.monotonic() < deadline:
                    continue
                _end(process)
                said = errors.decode(errors="replace")
                return Output(TIMED_OUT, data, f"{said}\nIt was stopped after {timeout:g} seconds.")
        return Output(process.returncode, data, errors.decode(errors="replace"))


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        # SIGTERM first: on it, git removes its lock files.
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
