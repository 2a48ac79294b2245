"""The demo's agent: a `command` provider that follows a script, and calls no model."""

import subprocess
import sys
import time
from pathlib import Path

from stoneforge.cli.demo.sample import STEPS

PAUSE_SECONDS = 0.5
"""So that the eye can follow."""


def say(text: str) -> None:
    print(f"(scripted) {text}", flush=True)
    time.sleep(PAUSE_SECONDS)


def main() -> int:
    prompt = sys.stdin.buffer.read().decode()
    step = next((step for step in STEPS if f"- Title: {step.title}\n" in prompt), None)
    if step is None:
        say("I know only the demo's tasks. For a real agent: sf config set provider claude-code")
        return 1
    fixing = step.fix is not None and "## To be fixed first" in prompt
    say("Reading the test failure" if fixing else "Reading the task")
    files = step.fix if fixing and step.fix else step.files
    for name, text in files.items():
        say(f"Writing {name}")
        Path(name).write_text(text, encoding="utf-8")
    subprocess.run(["git", "add", "--", *files], check=True)
    if subprocess.run(["git", "diff", "--cached", "--quiet"]).returncode:
        message = "Round the reading time up" if fixing else step.title
        subprocess.run(["git", "commit", "--quiet", "--message", message], check=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
