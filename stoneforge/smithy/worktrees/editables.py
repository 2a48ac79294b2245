"""Keeping Python from importing the user's checkout when it is run in a worktree.

After `pip install -e .`, tests in any worktree would otherwise pass or fail on the user's code.
"""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

_RECORDS = ("lib/python*/site-packages", "Lib/site-packages")


class _Folder(msgspec.Struct):
    editable: bool = False


class _Origin(msgspec.Struct):
    """A distribution's direct_url.json."""

    url: str
    dir_info: _Folder | None = None


def python_path(top: Path, worktree: Path) -> dict[str, str]:
    """A PYTHONPATH with the worktree's copy of each project installed editably from `top`."""
    active = [
        Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in os.environ
    ]
    projects: set[Path] = set()
    for prefix in (*active, top / ".venv", top / "venv"):
        for file in (f for r in _RECORDS for f in prefix.glob(f"{r}/*.dist-info/direct_url.json")):
            with suppress(OSError, ValueError, msgspec.DecodeError):
                origin = msgspec.json.decode(file.read_bytes(), type=_Origin)
                if origin.dir_info and origin.dir_info.editable:
                    path = unquote(urlsplit(origin.url).path)
                    source = Path(path.lstrip("/") if os.name == "nt" else path).resolve()
                    projects.add(worktree / source.relative_to(top))
    roots = [str(each / "src" if (each / "src").is_dir() else each) for each in sorted(projects)]
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join([*roots, *inherited])} if roots else {}
