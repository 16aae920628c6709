"""A copy of the working tree, to install from."""

import shutil
import subprocess

from machine import REPO


def copy_checkout(copy):
    """With nothing that git ignores."""
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=REPO, text=True).splitlines():
        if (REPO / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, copy / name)
    return copy


def commit_all(folder, tag=None):
    """Makes a repository of a folder."""
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-q"], ["add", "-f", "."], ["commit", "-qm", "Add all"]):
        subprocess.run([*git, *step], check=True)
    if tag:
        subprocess.run([*git, "tag", tag], check=True)
