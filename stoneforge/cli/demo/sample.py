"""The sample project, its tasks, and the change that the scripted agent makes for each."""

from typing import NamedTuple

PROJECT = {
    ".gitignore": "__pycache__/\n",
    "README.md": "# wordstat\n\nStatistics about a text. Made by `sf demo`.\n",
    "wordstat/__init__.py": '"""Statistics about a text."""\n\n# TODO: count the sentences too\n',
    "tests/__init__.py": "",
    "tests/test_package.py": """\
import unittest

import wordstat


class Package(unittest.TestCase):
    def test_says_what_it_is(self):
        self.assertIn("text", wordstat.__doc__)
""",
}


class Step(NamedTuple):
    key: str
    title: str
    after: tuple[str, ...]
    files: dict[str, str]
    fix: dict[str, str] | None = None
    """Written on being told that the tests failed."""


def _test(module: str, name: str, *assertions: str) -> dict[str, str]:
    body = "".join(f"        self.assertEqual({each})\n" for each in assertions)
    return {
        f"tests/test_{module}.py": f"import unittest\n\nfrom wordstat.{module} import {name}\n\n\n"
        f"class Test(unittest.TestCase):\n    def test_{name}(self):\n{body}"
    }


_READING = """\
{imports}from wordstat.words import words


def minutes_to_read(text):
    return {formula}
"""

STEPS = (
    Step(
        "words",
        "Split a text into words",
        (),
        {
            "wordstat/words.py": "import re\n\n\ndef words(text):\n"
            '    return re.findall(r"[\\w\']+", text.lower())\n',
            **_test("words", "words", """words("It's here, now."), ["it's", "here", "now"]"""),
        },
    ),
    Step(
        "lines",
        "Count the lines that are not blank",
        (),
        {
            "wordstat/lines.py": "def count_lines(text):\n"
            "    return sum(1 for line in text.splitlines() if line.strip())\n",
            **_test("lines", "count_lines", 'count_lines("a\\n\\nb\\n"), 2'),
        },
    ),
    Step(
        "common",
        "Find the most common words",
        ("words",),
        {
            "wordstat/common.py": "from collections import Counter\n\n"
            "from wordstat.words import words\n\n\ndef most_common(text, count=3):\n"
            "    return [word for word, _ in Counter(words(text)).most_common(count)]\n",
            **_test("common", "most_common", 'most_common("a b b c b a", 2), ["b", "a"]'),
        },
    ),
    Step(
        "reading",
        "Estimate the reading time",
        ("words",),
        {
            # Wrong on purpose: it rounds down, which its own test catches in the merge queue.
            "wordstat/reading.py": _READING.format(imports="", formula="len(words(text)) // 200"),
            **_test("reading", "minutes_to_read", 'minutes_to_read("word " * 250), 2'),
        },
        {
            "wordstat/reading.py": _READING.format(
                imports="import math\n\n", formula="math.ceil(len(words(text)) / 200)"
            )
        },
    ),
    Step(
        "report",
        "Print a report of them all",
        ("lines", "common", "reading"),
        {
            "wordstat/report.py": """\
from wordstat.common import most_common
from wordstat.lines import count_lines
from wordstat.reading import minutes_to_read


def report(text):
    about = " ".join(most_common(text))
    return f"lines: {count_lines(text)}, minutes: {minutes_to_read(text)}, about: {about}"
""",
            **_test(
                "report", "report", 'report("to be\\nto"), "lines: 2, minutes: 1, about: to be"'
            ),
        },
    ),
)
