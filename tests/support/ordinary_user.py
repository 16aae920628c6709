"""A machine on which gputape and its jobs run as a user who is not root."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from machine import BUILD, Machine

NOBODY = 65534


def interpreter_for_nobody():
    """The tests' own may lie in root's home. Any of its version can load the extension."""
    for candidate in (sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info)):
        try:
            subprocess.run([candidate, "-S", "-c", "import ctypes"], user=NOBODY, check=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return candidate
    return pytest.skip(f"uid {NOBODY} can run no Python of this version here")


@contextlib.contextmanager
def public_build():
    """A copy of the build, which like pytest's folders may be out of another user's reach."""
    with tempfile.TemporaryDirectory() as name:
        for part in ("bin", "lib/gputape", "python/gputape"):
            shutil.copytree(BUILD / part, Path(name, part))
        subprocess.run(["chmod", "-R", "a+rX", name], check=True)
        yield Path(name)


@contextlib.contextmanager
def ordinary_machine(public_folder):
    folder = Path(tempfile.mkdtemp(dir=public_folder))
    if os.geteuid() == 0:
        made = Machine(folder, public_folder, interpreter_for_nobody(), NOBODY)
        for path in (folder, *folder.iterdir()):
            os.chown(path, NOBODY, NOBODY)
    else:
        made = Machine(folder)
    mask = os.umask(0o022)
    yield made
    os.umask(mask)
    made.clean_up()
