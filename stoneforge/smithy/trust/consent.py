"""What needs consent, and the record of what has it."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import astuple, replace

from stoneforge.quarry.api import Quarry
from stoneforge.quarry.config import Config
from stoneforge.smithy.jobs import Value
from stoneforge.storage.records import Record
from stoneforge.storage.workspace import user_state_dir

FORMAT = 1

# Sections whose every key runs a program, widens a permission, or loosens a promise.
_GUARDED = ("merge", "worktree", "sandbox", "notify", "budget")
_HARMLESS = {"strategy", "branch_template", "auto_cleanup", "delete_branch", "poll_interval"}

# Agents read these from their working directory, and start the hooks and servers named in them.
_AGENT_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".mcp.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json*",
    ".opencode/package.json",
    ".opencode/plugin*/*",
    ".opencode/tool*/*",
    ".gemini/settings.json",
)


class Grant(Value, frozen=True, kw_only=True, order=True):
    """One thing that the human is shown, and consents to."""

    what: str
    value: str


class Wanted(Record, frozen=True, kw_only=True):
    """Grants that something, named by the id, is waiting for. The next prompt includes them."""

    grants: tuple[Grant, ...]


class Consent(Value, frozen=True, kw_only=True):
    format: int = FORMAT
    config: Config
    had_file: bool
    grants: frozenset[Grant] = frozenset()
    """Those that do not come from the configuration."""

    @property
    def unrestricted(self) -> bool:
        return self.config.agents.permission_model == "unrestricted"


def config_grants(config: Config) -> list[Grant]:
    """The keys that need consent and are not at their defaults."""
    values, defaults = msgspec.to_builtins(config), msgspec.to_builtins(Config())
    keyed = [
        (f"{section}.{key}", value)
        for section in _GUARDED
        for key, value in values[section].items()
        if value != defaults[section][key] and key not in _HARMLESS
    ]
    keyed += [
        (f"providers.{name}.{key}", value)
        for name, provider in values["providers"].items()
        for key, value in provider.items()
        if value and key != "model"
    ]
    if commands := config.agents.allowed_bash_commands:
        keyed.append(("agents.allowed_bash_commands", commands))
    return [
        Grant(what=key, value=value if isinstance(value, str) else _json(value))
        for key, value in keyed
    ]


def _json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def settings_grants(directory: Path) -> Iterator[Grant]:
    """The project's agent settings, as an agent started in `directory` would find them."""
    for pattern in _AGENT_SETTINGS:
        for file in sorted(filter(Path.is_file, directory.glob(pattern))):
            text = file.read_text(encoding="utf-8-sig", errors="replace").strip()
            if text:
                yield Grant(what=file.relative_to(directory).as_posix(), value=text)


def effective_config(written: Config, consent: Consent) -> Config:
    """The written configuration if it asks for nothing new, else the last trusted one."""
    if config_grants(written) != config_grants(consent.config):
        return _as_careful_as(written, consent.config)
    return written if consent.unrestricted else restricted(written)


def _as_careful_as(written: Config, trusted: Config) -> Config:
    """A call for approval or a lower budget runs nothing, so it does not wait for consent."""
    new, old = written.merge, trusted.merge
    merge = replace(
        old,
        require_approval=new.require_approval or old.require_approval,
        auto_merge=new.auto_merge and old.auto_merge,
        protected_paths=tuple(dict.fromkeys((*old.protected_paths, *new.protected_paths))),
    )
    lower = map(min, astuple(written.budget), astuple(trusted.budget))
    return replace(trusted, merge=merge, budget=type(trusted.budget)(*lower))


def restricted(config: Config) -> Config:
    return replace(config, agents=replace(config.agents, permission_model="restricted"))


def _file(quarry: Quarry) -> Path:
    # With the clone's id, so that another repository put at the same path starts untrusted.
    key = hashlib.sha256(os.fsencode(quarry.workspace.private_dir) + quarry.clone_id.encode())
    return user_state_dir() / "trust" / f"{key.hexdigest()[:32]}.json"


def read_consent(quarry: Quarry) -> Consent | None:
    try:
        return msgspec.json.decode(_file(quarry).read_bytes(), type=Consent)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write_consent(quarry: Quarry, consent: Consent) -> None:
    file = _file(quarry)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_bytes(msgspec.json.encode(consent))
    draft.replace(file)


def forget_consent(quarry: Quarry) -> None:
    _file(quarry).unlink(missing_ok=True)
