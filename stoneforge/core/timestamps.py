"""Timestamps are UTC strings of one fixed width, so comparing them as text compares times."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated

from msgspec import Meta

from stoneforge.core.errors import StoneforgeError

Timestamp = Annotated[
    str, Meta(pattern=r"(?a)^\d{4}-[01]\d-[0-3]\dT[0-2]\d:[0-5]\d:[0-5]\d\.\d{3}Z\Z")
]

# Bounds that sort before and after every timestamp.
ALWAYS = ""
NEVER = "~"

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_UNITS = ("seconds", "minutes", "hours", "days", "weeks")
_RELATIVE = (
    r"(?:in |\+)?(\d{1,6}) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"
)
_CLOCK = (
    r"(.+?)(?:t| at | )(\d\d?)(?=:| ?[ap]m)(?::(\d\d)(?::(\d\d)(?:\.(\d+))?)?)? ?([ap]m)?"
    r" ?(z|utc|gmt)?([+-]\d\d:?(?:\d\d)?)?"
)


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"


def to_datetime(timestamp: str) -> datetime:
    return datetime.fromisoformat(timestamp)


def now() -> str:
    return format_time(datetime.now(UTC))


def after(timestamp: str, milliseconds: int = 1) -> str:
    try:
        return format_time(to_datetime(timestamp) + timedelta(milliseconds=milliseconds))
    except (ValueError, OverflowError):
        return timestamp


def parse_time(text: str, *, relative_to: datetime | None = None) -> str:
    """Read a time as a person types it. With no zone it is local; with no clock, midnight.

    Takes ISO 8601, `2027/1/31 14:00`, `31 Jan 2027 2pm`, `tomorrow`, `friday` and `in 3 days`.
    """
    return _parse(text, relative_to or datetime.now(), relative_to.tzinfo if relative_to else None)


def parse_stored_time(text: str) -> str:
    """Read a time from a shared file. It must mean the same everywhere, so the zone is UTC."""
    return _parse(text, None, UTC)


def _parse(text: str, present: datetime | None, zone: tzinfo | None) -> str:
    words = " ".join(text[:100].lower().replace(", ", " ").split())
    try:
        moment = _moment(words, present)
        return format_time(moment if moment.tzinfo else moment.replace(tzinfo=zone))
    except (ValueError, OverflowError, OSError):
        raise StoneforgeError(
            "INVALID_TIMESTAMP",
            f"{text[:100]!r} is not a date. Write it like 2027-01-31 or 2027-01-31 14:00.",
        ) from None


def _moment(words: str, present: datetime | None) -> datetime:
    if present and words == "now":
        return present
    if present and (match := re.fullmatch(_RELATIVE, words)):
        unit = next(unit for unit in _UNITS if unit[0] == match[2][0])
        return present.astimezone(UTC) + timedelta(**{unit: int(match[1])})
    if re.fullmatch(r"\d{8}(t\d{4,6}z?)?", words):
        return datetime.fromisoformat(words.upper())
    match = re.fullmatch(_CLOCK, words)
    if not match:
        return datetime.combine(_day(words, present), time())
    day, hour, minute, second, fraction, half, utc, offset = match.groups()
    if half:
        if not 1 <= int(hour) <= 12:
            raise ValueError(hour)
        hour = int(hour) % 12 + (12 if half == "pm" else 0)
    clock = f"{int(hour):02}:{minute or '00'}:{second or '00'}.{fraction or 0}"
    clock += offset or ("Z" if utc else "")
    return datetime.combine(_day(day, present), time.fromisoformat(clock))


def _day(words: str, present: datetime | None) -> date:
    if present and words in _NEAR_DAYS:
        return present.date() + timedelta(_NEAR_DAYS[words])
    if present and (weekday := _position(words, _WEEKDAYS)):
        return present.date() + timedelta((weekday - present.isoweekday() - 1) % 7 + 1)
    parts = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", words))
    if parts and _position(parts[0], _WEEKDAYS):
        del parts[0]
    first, second, third = parts
    if len(first) == 4 and first.isdigit():
        return date(int(first), _position(second, _MONTHS) or int(second), int(third))
    if len(third) != 4:
        raise ValueError(third)
    if month := _position(first, _MONTHS):
        return date(int(third), month, int(second))
    if month := _position(second, _MONTHS):
        return date(int(third), month, int(first))
    low, high = sorted((int(first), int(second)))
    if 0 < low < high <= 12:
        raise StoneforgeError(
            "INVALID_TIMESTAMP",
            f"{words!r} is ambiguous: write {third}-{low:02}-{high:02} "
            f"or {third}-{high:02}-{low:02} (year, month, day).",
        )
    return date(int(third), low, high)


def _position(word: str, names: tuple[str, ...]) -> int:
    """The 1-based place of the name that `word` abbreviates, or 0."""
    return next(
        (n for n, name in enumerate(names, 1) if len(word) > 2 and name.startswith(word)), 0
    )
