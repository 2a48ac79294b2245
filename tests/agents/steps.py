"""What a scripted model can answer. Each step works for all three agents."""

from dataclasses import dataclass, field

# What every answer reports that it used.
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50


@dataclass(frozen=True)
class Say:
    """Ends the turn."""

    text: str


@dataclass(frozen=True)
class Shell:
    command: str
    escalate: bool = False  # Ask to leave the sandbox.
    folder: str | None = None  # Where it starts.


@dataclass(frozen=True)
class Write:
    """Create a file with the agent's editing tool. A relative path is in its worktree."""

    path: str
    text: str


class Call:
    """Call a tool by its name; the agent's prefix for our tools is added."""

    def __init__(self, name, /, **arguments):
        self.name, self.arguments = name, arguments


@dataclass(frozen=True)
class Refuse:
    """An HTTP error. Like a real one it is given to every retry, until `model.recover()`."""

    status: int
    headers: dict = field(default_factory=dict)
    error: dict = field(default_factory=dict)


def usage_limit(resets_at):
    """A subscription's limit, as Anthropic and OpenAI each report it."""
    prefix = "anthropic-ratelimit-unified"
    headers = {
        f"{prefix}-status": "rejected",
        f"{prefix}-reset": str(resets_at),
        f"{prefix}-representative-claim": "five_hour",
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": str(resets_at),
    }
    return Refuse(429, headers, {"type": "usage_limit_reached", "resets_at": resets_at})
