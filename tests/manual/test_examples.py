"""Runs what the manual and --help show, in a folder with the files that they speak of."""

import re
import sys
from pathlib import Path

import pytest
from machine import GPUTAPE, python
from manual import COMMANDS, blocks, help_of

# These install or set up a machine; tests/packaging and CI itself run those that they can.
SETS_UP = re.compile(r"(\S+=\S+ )*(sudo|\./dev|\S*pip|python3 -m venv|systemctl|loginctl|cmake)\b")
# Slurm's test is opt-in, and tests/frameworks has the trainers.
NEEDS_MORE = re.compile(r"#SBATCH|GpuMonitor")

PYTHON_PRELUDE = """
import ctypes, time, gputape, h5py, numpy, pandas
loader = range(3)
train = validate = lambda *batch: time.sleep(0.1)
"""

# Whether a limit is kept depends on the machine's speed, so any verdict will do.
GPUTAPE_OF_A_USER = f"""#!/bin/sh
{sys.executable} -IS {Path(__file__).with_name("stopping_gputape.py")} {GPUTAPE} "$@"
code=$?
case $1:$code in check:1 | check:3) exit 0 ;; *) exit $code ;; esac
"""


def runnable(script):
    lines = script.replace("\\\n", "").splitlines()
    return "\n".join(line for line in lines if not SETS_UP.match(line))


SHELL_EXAMPLES = {
    **{place: runnable(text) for place, text in blocks("sh").items() if runnable(text)},
    **{f"{name} --help": help_of(name).split("Examples:\n")[1] for name in COMMANDS},
}


def ready(examples):
    return [place for place, text in examples.items() if not NEEDS_MORE.search(text)]


def install(user, name, script):
    (user.bin / name).unlink(missing_ok=True)
    (user.bin / name).write_text(script)
    (user.bin / name).chmod(0o755)


@pytest.mark.parametrize("place", ready(SHELL_EXAMPLES))
def test_a_shell_example_works(user, place):
    install(user, "gputape", GPUTAPE_OF_A_USER)
    if "gputape attach" in SHELL_EXAMPLES[place]:
        (user.folder / "running/train.py").parent.mkdir()
        train = (user.folder / "train.py").read_text()
        (user.folder / "running/train.py").write_text(f"{train}print(flush=True); time.sleep(60)")
        job = user.spawn(sys.executable, "running/train.py")
        job.stdout.readline()
        # So that the example finds no other test's job.
        install(user, "pgrep", f"#!/bin/sh\necho {job.pid}\n")
    result = user.call("bash", "-e", "-o", "pipefail", "-c", SHELL_EXAMPLES[place])
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("place", ready(blocks("python")))
def test_a_python_example_works(user, place):
    result = user.call(*python(PYTHON_PRELUDE + blocks("python")[place]))
    assert result.returncode == 0, result.stderr
