"""Fitting long text and long lists into a message."""

from collections.abc import Sequence


def clip(text: str, most: int = 8_000) -> str:
    """Keep the start and the end: compilers say what matters first, and test runners last."""
    if len(text) <= most:
        return text
    head = most // 4
    return f"{text[:head]}\n[... {len(text) - most} characters left out ...]\n{text[head - most :]}"


def one_line(text: str, most: int = 500) -> str:
    line = " ".join(text[: most * 4].split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
