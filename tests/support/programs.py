"""Finding the real programs that some tests drive."""

import os
import shutil

import pytest


def require_program(name):
    """Return the program's path. Without it a user's run skips, and CI fails."""
    path = shutil.which(name)
    if path is None:
        if os.environ.get("CI"):
            pytest.fail(f"{name} is not installed, and CI may not skip")
        pytest.skip(f"{name} is not installed")
    return path
