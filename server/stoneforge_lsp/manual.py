"""Rewrite the table in docs/protocol.md: `python -m stoneforge_lsp.manual`, in the checkout."""

from pathlib import Path

import msgspec

from stoneforge.operations.table import Operation, all_operations

MARK = "<!-- What follows is written by `python -m stoneforge_lsp.manual`. -->"


def _row(operation: Operation) -> str:
    fields = msgspec.structs.fields(operation.params)
    names = ", ".join(f"`{each.encode_name}{'?' * (not each.required)}`" for each in fields)
    return f"| `{operation.name}` | {names} | {operation.description.replace('|', '/')} |"


def current(page: Path) -> str:
    """The page's own text, followed by what the code says today."""
    written = page.read_text(encoding="utf-8").partition(MARK)[0]
    head = [MARK, "", "| Operation | Parameters | What it does |", "|---|---|---|"]
    return written + "\n".join([*head, *map(_row, all_operations())]) + "\n"


if __name__ == "__main__":
    path = Path("docs", "protocol.md")
    path.write_text(current(path), encoding="utf-8", newline="\n")
