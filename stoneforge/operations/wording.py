"""Phrases that the results of several operations share."""

from datetime import datetime

from stoneforge.core.elements import Element
from stoneforge.core.wording import one_line


def title(element: Element) -> str:
    return f"{element.id}  {one_line(element.label)}".rstrip()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def local_time(timestamp: str) -> str:
    try:
        return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):
        return timestamp


def indented(text: str) -> str:
    return "\n".join(f"  {line}".rstrip() for line in text.strip("\n").splitlines())
