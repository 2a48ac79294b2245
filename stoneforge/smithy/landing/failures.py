"""Finding the files and lines that test and compiler output points at."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from stoneforge.smithy.landing.entries import Place

MOST = 50
_LONGEST_LINE = 1000
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")

_PYTHON = re.compile(r'\s*File "(?P<path>[^"]+)", line (?P<line>\d+)')
_STACK = re.compile(r"\s*(?:at|❯) (?:.*?\(|\S+ (?=\S+$))?(?P<path>[^()]+?):(?P<line>\d+):\d+\)?$")
_ARROW = re.compile(r"\s*--> (?P<path>.+?):(?P<line>\d+):\d+$")
_PANIC = re.compile(r"thread .* panicked at (?P<path>.+?):(?P<line>\d+):\d+:?$")
_TSC = re.compile(r"(?P<path>[^()]+)\((?P<line>\d+),\d+\): (?P<message>.*)")
_PLAIN = re.compile(r"\s*(?P<path>[^:]+):(?P<line>\d+)(?::\d+)?(?::| - | \+0x)\s*(?P<message>.*)")
_HEADING = re.compile(r"\s*● (.+)|((?:error|warning)(?:\[\w+\])?: .+)|(panic: .+|\w*Error\b.*)")


def without_escapes(output: str) -> str:
    return _ESCAPES.sub("", output).replace("\r\n", "\n")


def places_in(output: str, files: Collection[str]) -> tuple[Place, ...]:
    """Only lines of the repository's own `files` count, which leaves libraries out."""
    by_name: dict[str, list[str]] = {}
    for file in files:
        by_name.setdefault(file.rpartition("/")[2], []).append(file)
    found: dict[tuple[str, int], Place] = {}
    for spelt, line, message in _mentions(without_escapes(output).splitlines()):
        path = _resolve(spelt, by_name)
        if path and line and not message.lower().startswith(("warning", "note")):
            message = message.strip()[:300] or "The tests failed here."
            found.setdefault((path, line), Place(path=path, line=line, message=message))
    return tuple(found.values())[:MOST]


def _resolve(spelt: str, by_name: dict[str, list[str]]) -> str | None:
    """Tools print paths relative to a package or a folder of their own, or only the name."""
    path = PurePosixPath(spelt.strip().replace("\\", "/").removeprefix("file://"))
    namesakes = by_name.get(path.name, [])
    if str(path) in namesakes:
        return str(path)
    endings = [file for file in namesakes if file.endswith(f"/{path}")]
    return endings[0] if len(endings) == 1 else None


def _mentions(lines: list[str]) -> Iterator[tuple[str, int, str]]:
    lines = [line[:_LONGEST_LINE].rstrip() for line in lines]
    heading = explanation = ""
    for at, text in enumerate(lines):
        following = lines[at + 1 : at + 60]
        if match := _PYTHON.match(text):
            message = next((line for line in following if line[:1].strip()), "")
        elif match := _STACK.match(text) or _ARROW.match(text):
            message = heading
        elif match := _PANIC.match(text):
            message = next(iter(following), "")
        elif match := _TSC.match(text) or _PLAIN.match(text):
            message = match["message"]
            if message.startswith("in ") or not message:
                # A frame of pytest's, above its error.
                errors = (line[1:] for line in following if line.startswith("E "))
                message = next(errors, "")
            elif " +0x" in text:
                message = heading
            elif explanation and message.isidentifier():
                message = explanation
            elif re.match(r"\w*Warning\b", message):
                continue
            explanation = ""
        else:
            if text.startswith("E ") and not explanation:
                explanation = text[1:]
            elif titled := _HEADING.match(text):
                heading = next(filter(None, titled.groups()))
            continue
        yield match["path"], int(match["line"][:9]), message
