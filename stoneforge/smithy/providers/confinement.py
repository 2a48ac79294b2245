"""The paths that every sandbox opens and closes, whatever its syntax."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct
from platformdirs import user_cache_dir

from stoneforge.smithy.processes import ShellRequest, run_shell
from stoneforge.smithy.providers.session import Failed, FailureKind, SessionSpec

# Downloads only: a folder of programs on the user's PATH, such as ~/.cargo/bin, stays closed.
# Each is (the variable that moves it, where it is otherwise).
PACKAGE_CACHES: dict[str, tuple[tuple[str, str], ...]] = {
    "python3": (("PIP_CACHE_DIR", "{cache}/pip"),),
    "uv": (("UV_CACHE_DIR", "{dotcache}/uv"),),
    "poetry": (("POETRY_CACHE_DIR", "{cache}/pypoetry"),),
    "npm": (("npm_config_cache", "~/.npm"), ("", "{cache}/node-gyp")),
    "yarn": (("YARN_CACHE_FOLDER", "{cache}/yarn"), ("", "~/.yarn/berry")),
    "pnpm": (("", "{cache}/pnpm"), ("", "~/.local/share/pnpm/store")),
    "bun": (("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"),),
    "cargo": (("", "~/.cargo/registry"), ("", "~/.cargo/git")),
    "go": (("GOCACHE", "{cache}/go-build"), ("GOMODCACHE", "~/go/pkg/mod"), ("", "~/go/pkg/sumdb")),
    "java": (("", "~/.m2/repository"), ("", "~/.gradle/caches"), ("", "~/.gradle/wrapper")),
    "composer": (("COMPOSER_CACHE_DIR", "{cache}/composer"),),
    "dotnet": (("NUGET_PACKAGES", "~/.nuget/packages"),),
}

# Writing one of these can make git or an agent run a program outside any sandbox.
GUARDED = {".git", ".mcp.json", ".claude", ".codex", ".gemini", ".opencode"}
GUARDED |= {"opencode.json", "opencode.jsonc"}


class Paths(Struct, frozen=True):
    """The more specific path wins."""

    writable: list[str]
    read_only: list[str]
    denied: list[str]
    readable: list[str]  # By the agent's file tools, unasked. Commands can read more.


def _package_caches() -> list[Path]:
    """Those of the installed tools, created if need be: a sandbox cannot open what is not there."""
    roots = {"cache": user_cache_dir(), "dotcache": os.environ.get("XDG_CACHE_HOME", "~/.cache")}
    caches = []
    for program, places in PACKAGE_CACHES.items():
        for variable, default in places if shutil.which(program) else ():
            path = Path(os.environ.get(variable) or default.format(**roots)).expanduser()
            try:
                path.mkdir(parents=True, exist_ok=True)
            except OSError:
                continue
            caches.append(path)
    return caches


def _own_git_dir(cwd: Path) -> Path | None:
    link = cwd / ".git"
    return cwd / link.read_text("utf-8").removeprefix("gitdir:").strip() if link.is_file() else None


def paths_for(spec: SessionSpec, scratch: Path) -> Paths:
    confinement, cwd = spec.confinement, Path(spec.cwd)
    writable, read_only, repository = [scratch], [], [cwd]
    if spec.read_only:
        read_only.append(cwd)
    else:
        writable += [cwd, *_package_caches(), *map(Path, confinement.writable)]
    if confinement.git_common_dir:
        common = Path(confinement.git_common_dir)
        repository.append(common.parent if common.name == ".git" else common)
        (read_only if spec.read_only else writable).append(common)
        # What makes git run a program, and what belongs to the user's own checkout.
        read_only += [common / name for name in ("config", "config.worktree", "hooks", "info")]
        read_only += [common / "modules"]
        if own := _own_git_dir(cwd):
            read_only += [common / "HEAD", common / "index", cwd / ".git", own / "commondir"]
            read_only += [
                own / "config.worktree",
                *own.glob("modules/*/config"),
                *own.glob("modules/*/hooks"),
            ]

            writable += [] if spec.read_only else [own]
    return Paths(
        [str(path.expanduser().resolve()) for path in writable],
        [str(path.resolve()) for path in read_only if path.exists()],
        [os.path.realpath(path) for path in confinement.denied],
        [str(path.expanduser().resolve()) for path in repository + writable],
    )


def hiding_from_git(spec: SessionSpec, scratch: Path, patterns: list[str]) -> dict[str, str]:
    """An environment in which git passes over what a sandbox mounts in the worktree.

    `git add -A` and `git stash -u` would fail on it, and `.git/info/exclude` would hide these names
    in the user's own checkout too.
    """
    asked = ["git", "config", "--path", "--get", "core.excludesFile"]
    configured = subprocess.run(asked, cwd=spec.cwd, capture_output=True).stdout.strip()
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    theirs = Path(spec.cwd, os.fsdecode(configured)) if configured else default
    ours = "".join(f"{pattern}\n" for pattern in patterns).encode()
    excludes = scratch / "git-excludes"
    excludes.write_bytes(ours + (theirs.read_bytes() if theirs.is_file() else b""))
    count = int({**os.environ, **spec.env}.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": "core.excludesFile",
        f"GIT_CONFIG_VALUE_{count}": str(excludes),
    }


def is_guarded(path: str, cwd: str) -> bool:
    relative = Path(os.path.relpath(os.path.realpath(path), os.path.realpath(cwd)))
    return any(part.lower() in GUARDED for part in relative.parts)


def inside(path: str, roots: list[str]) -> bool:
    real = Path(path).resolve()
    return any(real.is_relative_to(Path(root).expanduser().resolve()) for root in roots)


async def sandbox_problem(spec: SessionSpec, *programs: str) -> Failed | None:
    """On Linux both sandboxes are built on bubblewrap. macOS has its own."""
    if sys.platform != "linux":
        return None
    name, otherwise = spec.provider.name, "or set `sandbox.enabled: false` to approve each command"
    path = spec.env.get("PATH")
    if missing := [each for each in programs if not shutil.which(each, path=path)]:
        packages = " ".join(missing).replace("bwrap", "bubblewrap")
        return Failed(
            FailureKind.SETUP,
            f"The sandbox of {name} needs {' and '.join(missing)}. "
            f"Run `sudo apt install {packages}` (or your system's equivalent), {otherwise}.",
        )
    if not shutil.which("bwrap", path=path):
        return None
    probe = ("bwrap", "--ro-bind", "/", "/", "--unshare-user", "--unshare-net", "true")
    tried = await run_shell(ShellRequest(command=probe, cwd="/", env=spec.env, timeout=30))
    if tried.ok:
        return None
    return Failed(
        FailureKind.SETUP,
        f"The sandbox of {name} cannot start: {tried.output.strip()}. Let bwrap create user "
        f"namespaces (on Ubuntu, with an AppArmor profile; in Docker, --privileged), {otherwise}.",
    )
