"""Which provider names mean something, and which one a person meant."""

from stoneforge.core.errors import StoneforgeError
from stoneforge.quarry.config.schema import Config
from stoneforge.quarry.shapes import loose, nearest

BUILT_IN = ("claude-code", "codex", "opencode")


def provider_names(config: Config) -> list[str]:
    defined = [name for name, own in config.providers.items() if own.command or own.acp]
    return list(dict.fromkeys([*BUILT_IN, *defined]))


def _spellings(config: Config) -> dict[str, str]:
    return {"claude": "claude-code"} | {loose(name): name for name in provider_names(config)}


def nearest_provider(config: Config, typed: str) -> str | None:
    spellings = _spellings(config)
    return spellings.get(nearest(typed, spellings) or "")


def require_provider(config: Config, name: str) -> None:
    if name not in (known := provider_names(config)):
        guess = nearest_provider(config, name)
        hint = f"Did you mean {guess}?" if guess else f"Use one of: {', '.join(known)}."
        define = f"To define it: sf config set providers.{name}.command PROGRAM"
        raise StoneforgeError("INVALID_INPUT", f"There is no provider {name!r}. {hint} {define}")


def provider_meant(config: Config, typed: str) -> str:
    """The name as it must be stored, from one in any letter case, or from `claude`."""
    exact = typed in provider_names(config)
    name = typed if exact else _spellings(config).get(loose(typed), typed)
    require_provider(config, name)
    return name
