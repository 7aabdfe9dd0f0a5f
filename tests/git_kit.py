"""Real git repositories for tests."""

import hashlib
import subprocess

from suite_kit import write

SETTINGS = ("user.name=Test", "user.email=test@example.invalid", "protocol.file.allow=always")


def git(folder, *words):
    settings = [word for setting in SETTINGS for word in ("-c", setting)]
    command = ["git", *settings, *words]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=True
    ).stdout.strip()


def commit(folder, subject, files=None):
    """Write some files, commit all that is not ignored, and return the commit's id."""
    for name, text in (files or {}).items():
        write(folder / name, text)
    if not (folder / ".git").exists():
        git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", subject)
    return git(folder, "rev-parse", "HEAD")


def state_of(folder):
    """Every file's content and time, those of git included."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {x: (hashlib.sha256(x.read_bytes()).hexdigest(), x.stat().st_mtime_ns) for x in files}
