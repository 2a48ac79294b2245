"""What a typed field accepts, and how words that a person typed become such a value."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import inspect

UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_UNIT = r"ms|millisecond|s|sec|second|m|min|minute|h|hr|hour|d|day"
_PART = rf"(\d{{1,20}}(?:\.\d{{1,20}})?) ?({_UNIT})s?(?![a-z]) ?"
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


class Shape(NamedTuple):
    """A type without its wrappers: `Annotated[int | None, ...]` is a nullable integer."""

    type: inspect.Type
    nullable: bool
    description: str
    extra: dict[str, Any]


def shape_of(info: inspect.Type) -> Shape:
    if isinstance(info, inspect.Metadata):
        inner = shape_of(info.type)
        return inner._replace(
            description=(info.extra_json_schema or {}).get("description", inner.description),
            extra=inner.extra | (info.extra or {}),
        )
    if isinstance(info, inspect.UnionType):
        others = [each for each in info.types if not isinstance(each, inspect.NoneType)]
        if len(others) == 1:
            return shape_of(others[0])._replace(nullable=True)
        return Shape(info, info.includes_none, "", {})
    return Shape(info, False, "", {})


def choices_of(shape: Shape) -> tuple[Any, ...]:
    if isinstance(shape.type, inspect.LiteralType):
        return shape.type.values
    if isinstance(shape.type, inspect.EnumType):
        return tuple(member.value for member in shape.type.cls)
    return ()


def loose(name: str) -> str:
    """The same for `auto_export`, `autoExport`, `Auto-Export` and `auto export`."""
    return re.sub(r"[\s_-]", "", name).casefold()


def nearest(word: str, known: Iterable[str]) -> str | None:
    import difflib

    spellings = {loose(name): name for name in known}
    found = difflib.get_close_matches(loose(word), spellings, n=1, cutoff=0.7)
    return spellings[found[0]] if found else None


def from_words(text: str, shape: Shape) -> object:
    """Read one typed value. Raises ValueError with a phrase that follows the field's name."""
    kind, word = shape.type, text.strip()
    if "duration" in shape.extra:
        return _within(_seconds(word, shape.extra["duration"] == "milliseconds"), kind)
    if choices := choices_of(shape):
        for choice in choices:
            if loose(str(choice)) == loose(word):
                return choice
        raise ValueError(f"must be one of {', '.join(map(str, choices))}, not {text!r}")
    if isinstance(kind, inspect.BoolType):
        if word.lower() not in _BOOLEANS:
            raise ValueError(f"must be true or false, not {text!r}")
        return _BOOLEANS[word.lower()]
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        return _within(_number(word, whole=isinstance(kind, inspect.IntType)), kind)
    if isinstance(kind, inspect.CollectionType):
        import shlex

        items = shlex.split(text) if "argv" in shape.extra else text.split(",")
        return [from_words(each.strip(), shape_of(kind.item_type)) for each in items if each]
    if isinstance(kind, inspect.StructType | inspect.DictType):
        raise ValueError(f"must hold `key: value` lines, not {text!r}")
    if isinstance(kind, inspect.StrType):
        if kind.max_length is not None and len(text) > kind.max_length:
            raise ValueError(f"is longer than {kind.max_length} characters")
        if kind.min_length and not word:
            raise ValueError("is empty")
        if kind.pattern and not re.search(kind.pattern, text):
            raise ValueError(f"must match {kind.pattern}, which {text!r} does not")
    return text


def format_duration(seconds: float) -> str:
    for unit, size in UNITS.items():
        if seconds >= size and seconds % size == 0:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:g}s"


def _number(word: str, *, whole: bool) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    # 1.000 is a thousand to some and one to others, so a whole number has no point at all.
    if not math.isfinite(number) or (whole and ("." in word or not number.is_integer())):
        raise ValueError(f"must be a {'whole' if whole else 'plain'} number, not {word!r}")
    return int(number) if whole else number


def _seconds(word: str, bare_is_milliseconds: bool) -> float:
    if bare_is_milliseconds and word.isdecimal():
        return _number(word, whole=True) / 1000
    parts = " ".join(word.lower().split())
    if not word or re.sub(_PART, "", parts):
        raise ValueError(f"must be a number with its unit, such as 90s, 10m or 2h, not {word!r}")
    return sum(
        _number(amount, whole=False) * UNITS["ms" if unit in ("ms", "millisecond") else unit[0]]
        for amount, unit in re.findall(_PART, parts)
    )


def _within(number: float, kind: inspect.Type) -> float:
    assert isinstance(kind, inspect.IntType | inspect.FloatType)
    if kind.gt is not None and number <= kind.gt:
        raise ValueError(f"must be more than {kind.gt}")
    if kind.ge is not None and number < kind.ge:
        raise ValueError(f"must be at least {kind.ge}")
    if number > (most := 2**63 - 1 if kind.le is None else kind.le):
        raise ValueError(f"must be at most {most}")
    return number
