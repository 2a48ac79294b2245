"""Guess from a project's files how it is set up and tested. Nothing here runs anything."""

import re
from collections.abc import Iterator
from pathlib import Path

from stoneforge.smithy.jobs import Value

_PYPI = ("pypi.org", "files.pythonhosted.org")
_NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun run", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun run", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
}


class Proposal(Value, frozen=True, kw_only=True):
    test_command: str | None = None
    setup: str | None = None
    domains: tuple[str, ...] = ()


_BY_FILE = {
    "Cargo.toml": Proposal(
        test_command="cargo test", domains=("crates.io", "index.crates.io", "static.crates.io")
    ),
    "go.mod": Proposal(
        test_command="go test ./...", domains=("proxy.golang.org", "sum.golang.org")
    ),
    "pom.xml": Proposal(test_command="mvn -B test", domains=("repo.maven.apache.org",)),
    "gradlew": Proposal(
        test_command="./gradlew test",
        domains=("repo.maven.apache.org", "plugins.gradle.org", "services.gradle.org"),
    ),
}


def propose(root: Path) -> Proposal:
    """A project in several languages has to pass the tests of each."""
    parts = list(_ecosystems(root))
    tests = " && ".join(part.test_command for part in parts if part.test_command)
    if re.search(r"^test\s*:(?!=)", _text(root / "Makefile"), re.MULTILINE):
        tests = "make test"
    return Proposal(
        test_command=tests or None,
        setup=" && ".join(part.setup for part in parts if part.setup) or None,
        domains=tuple(dict.fromkeys(domain for part in parts for domain in part.domains)),
    )


def _ecosystems(root: Path) -> Iterator[Proposal]:
    if manifest := _text(root / "package.json"):
        yield _node(root, manifest)
    if python := _python(root):
        yield python
    yield from (proposal for name, proposal in _BY_FILE.items() if (root / name).is_file())


def _node(root: Path, manifest: str) -> Proposal:
    locked = [tools for lock, tools in _NODE_LOCKS.items() if (root / lock).is_file()]
    needs_packages = re.search(r'"(devD|d)ependencies"\s*:\s*\{\s*"', manifest)
    unlocked = ("npm", "npm install --no-package-lock" if needs_packages else None)
    runner, setup = locked[0] if locked else unlocked
    has_tests = re.search(r'"test"\s*:\s*"', manifest) and "no test specified" not in manifest
    return Proposal(
        test_command=f"{runner} test" if has_tests else None,
        setup=setup,
        domains=("registry.npmjs.org", *(["registry.yarnpkg.com"] if runner == "yarn" else [])),
    )


def _python(root: Path) -> Proposal | None:
    patterns = ("test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py")
    has_tests = any(next(root.glob(pattern), None) for pattern in patterns)
    manifests = ("pyproject.toml", "setup.py", "requirements.txt")
    if not has_tests and not any((root / name).is_file() for name in manifests):
        return None
    setup, test = None, "python3 -m pytest"
    if (root / "uv.lock").is_file():
        setup, test = "uv sync", "uv run pytest"
    elif (root / "poetry.lock").is_file():
        setup, test = "poetry install", "poetry run pytest"
    return Proposal(test_command=test if has_tests else None, setup=setup, domains=_PYPI)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
