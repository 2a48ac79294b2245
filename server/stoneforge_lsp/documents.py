"""A file's text as the user sees it: from its buffer if it is open, and else from the disk."""

from pathlib import Path

from stoneforge.core.errors import StoneforgeError
from stoneforge.operations.views import files
from stoneforge_lsp import opening
from stoneforge_lsp.buffers import Buffer, path_of
from stoneforge_lsp.editor import Editor

LARGEST = 50 << 20


def read(editor: Editor, path: Path) -> Buffer | None:
    if buffer := editor.buffer_at(path):
        return buffer
    if not path.is_file() or path.stat().st_size > LARGEST:
        return None
    folder, text = opening.folder_at(editor, path, asked=False), files.read(path)
    if folder is None or text is None:
        return None
    return Buffer(path.as_uri(), path, folder, text, None, editor.can.encoding)


def named(editor: Editor, uri: str) -> Buffer:
    path = path_of(uri)
    if buffer := editor.buffers.get(uri) or (read(editor, path) if path else None):
        return buffer
    raise StoneforgeError("INVALID_INPUT", f"{uri[:300]} is not a file of this workspace.")


def inside(top: Path, name: str) -> Path | None:
    """A task may come from anyone, so the path that it names is not to leave the repository."""
    path = (top / name.replace("\0", "")).resolve()
    return path if path.is_relative_to(top) else None
