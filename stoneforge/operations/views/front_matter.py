"""Fields between two `---` lines, then Markdown.

It is written as YAML and read more kindly: a title may hold a colon or a `#`, and tabs may indent.
"""

import json
import re
import textwrap
from collections.abc import Mapping

from msgspec import Struct

from stoneforge.operations.views.diffing import trimmed, typed_lines
from stoneforge.operations.views.sheet import Fault
from stoneforge.quarry.shapes import loose, nearest

Value = str | tuple[str, ...]
_PLAIN = re.compile(r"\w(?:[\w ,.()/?!'+=-]|:(?=\S))*(?<! )")
_YAML_WORDS = ("null", "true", "false", "yes", "no", "on", "off")


class Field(Struct, frozen=True):
    about: str
    many: bool = False
    text: bool = False
    """Free text, in which `#` begins no comment."""
    words: tuple[str, ...] = ()
    """Its only values, if they are few."""
    aliases: tuple[str, ...] = ()


class Form(Struct):
    values: dict[str, Value]
    lines: dict[str, int]
    """Where each field is, and each `field:entry` of a list."""
    body: str
    body_line: int
    faults: list[Fault]


def write(values: Mapping[str, Value], body: str, notes: Mapping[str, str]) -> str:
    """`notes` become comments beside the ids that they explain."""

    def noted(word: str) -> str:
        return _scalar(word) + (f"  # {notes[word]}" if notes.get(word) else "")

    lines = ["---"]
    for key, value in values.items():
        if isinstance(value, tuple) and any(word in notes for word in value):
            lines += [f"{key}:", *(f"  - {noted(word)}" for word in value)]
        elif isinstance(value, tuple):
            lines.append(f"{key}: [{', '.join(map(_scalar, value))}]")
        elif (
            "\n" in value
            and _block(rows := [f"  {row}".rstrip() for row in typed_lines(value)]) == value
        ):
            lines += [f"{key}: |-", *rows]
        else:
            lines.append(f"{key}: {noted(value) if key == 'plan' else _scalar(value)}".rstrip())
    return "\n".join([*lines, "---", "", *[body] * bool(body), ""])


def _scalar(text: str) -> str:
    if not text or (_PLAIN.fullmatch(text) and text.lower() not in _YAML_WORDS):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _block(rows: list[str]) -> str:
    return textwrap.dedent(trimmed([row.rstrip() for row in rows]))


def _unquoted(text: str) -> str | None:
    if re.fullmatch(r"'(?:[^']|'')*'", text):
        return text[1:-1].replace("''", "'")
    try:
        return str(json.loads(text, strict=False)) if text.startswith('"') else None
    except ValueError:
        return None


def _word(text: str) -> str:
    """One value that is not free text."""
    if (quoted := _unquoted(text.strip())) is not None:
        return quoted
    word = re.sub(r"(?:^|\s)#.*", "", text).strip()
    return "" if word.lower() in ("null", "~") else _unquoted(word) or word


def read(text: str, fields: Mapping[str, Field]) -> Form:
    lines = typed_lines(text)
    rules = [number for number, line in enumerate(lines) if line.rstrip() == "---"]
    form = Form({}, {}, "", 0, [])
    if len(rules) < 2 or trimmed(lines[: rules[0]]):
        form.faults.append(Fault(0, "The file must begin with its fields, between two --- lines."))
        return form
    form.body, form.body_line = trimmed(lines[rules[1] + 1 :]), rules[1] + 1
    names = {loose(word): key for key, field in fields.items() for word in (key, *field.aliases)}
    starts = [n for n in range(rules[0] + 1, rules[1]) if re.match(r"[^\s#*-]", lines[n])]
    for start, end in zip(starts, [*starts[1:], rules[1]], strict=False):
        name, colon, first = lines[start].partition(":")
        key = names.get(loose(name))
        if not colon:
            form.faults.append(Fault(start, "Write a field as `name: value`, or indent this line."))
        elif key is None:
            guess = nearest(name, fields)
            hint = f"Did you mean {guess}?" if guess else f"The fields are {', '.join(fields)}."
            form.faults.append(Fault(start, f"There is no field {name.strip()!r}. {hint}"))
        elif key in form.values:
            form.faults.append(Fault(start, f"{key} is given twice."))
        else:
            rest = {n: lines[n] for n in range(start + 1, end) if not lines[n].startswith("#")}
            form.lines[key] = start
            form.values[key] = _value(form, key, fields[key], first.strip(), rest)
    return form


def _value(form: Form, key: str, field: Field, first: str, rest: dict[int, str]) -> Value:
    if field.text:
        block = _block(list(rest.values()))
        if re.fullmatch(r"[|>][+-]?|", first):
            return block
        quoted = _unquoted(first)
        return trimmed([first, block]) if quoted is None or block else quoted
    rows = {form.lines[key]: first} | {n: re.sub(r"^\s*[-*]\s", "", row) for n, row in rest.items()}
    if field.many:
        entries = {
            word: number
            for number, row in rows.items()
            for part in re.split(r"[,\s\[\]]+", re.sub(r"(?:^|\s)#.*", "", row))
            if (word := _word(part))
        }
        form.lines |= {f"{key}:{word}": number for word, number in entries.items()}
        return tuple(entries)
    word = " ".join(filter(None, map(_word, rows.values())))
    if field.words and word:
        spelled = {loose(each): each for each in field.words}
        if known := spelled.get(loose(word)) or spelled.get(loose(word).removeprefix("p")):
            return known
        choices = ", ".join(field.words)
        form.faults.append(Fault(form.lines[key], f"{key} is one of {choices}; not {word!r}."))
    return word
