"""Real git repositories for tests."""

import subprocess


def git(cwd, *args, check=True):
    done = subprocess.run(["git", *args], cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0 or not check, f"git {' '.join(args)}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def write_files(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def commit(repo, files, message="Change files"):
    write_files(repo, files)
    git(repo, "add", "--", *files)
    git(repo, "commit", "-qm", message, "--", *files)
    return git(repo, "rev-parse", "HEAD")


def make_repo(path, files=None, branch="main"):
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "-qb", branch)
    commit(path, files or {"README.md": "A project.\n"}, "Start")
    return path
