"""Users' text made safe for a terminal, and laid out in columns."""

import re
from collections.abc import Sequence

# Control characters but for tab and line feed, bidirectional overrides, and lone surrogates.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_NARROWEST = 16


def clean(text: str) -> str:
    """Spell out control characters as `\\u001b`, which means the same inside JSON."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNSAFE, lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def clean_line(text: str) -> str:
    return text if text.isprintable() else clean(re.sub(r"[\r\n\t]+", " ", text))


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    import unicodedata

    return sum(
        1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
        if unicodedata.category(each) not in ("Mn", "Me", "Cf")
    )


def table(rows: Sequence[Sequence[str]], room: int | None = None) -> list[str]:
    """Align clean cells. Given the terminal's `room`, the widest columns are cut to fit it."""
    columns = list(zip(*rows, strict=True))
    plain = ["".join(column).isascii() for column in columns]
    widths = [max(map(len if p else width, c)) for c, p in zip(columns, plain, strict=True)]
    if room:
        widths = [min(each, room) for each in widths]
        while sum(widths) + 2 * (len(widths) - 1) > room and max(widths) > _NARROWEST:
            widths[widths.index(max(widths))] -= 1
    fitted = [
        [cell.ljust(most) if easy and len(cell) <= most else _fitted(cell, most) for cell in cells]
        for cells, easy, most in zip(columns, plain, widths, strict=True)
    ]
    return ["  ".join(row).rstrip() for row in zip(*fitted, strict=True)]


def _fitted(cell: str, room: int) -> str:
    used = width(cell)
    if used > room:
        cell = cell[:room]
        while width(cell) >= room:
            cell = cell[:-1]
        cell += "…"
        used = width(cell)
    return cell + " " * (room - used)
