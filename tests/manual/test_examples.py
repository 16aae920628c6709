"""Runs what the manual and --help show, in a folder with the files that they speak of."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from machine import GPUTAPE, SIM, Machine, python
from manual import COMMANDS, blocks, help_of

# These install or set up a machine; tests/packaging and CI itself run those that they can.
SETS_UP = re.compile(r"(\S+=\S+ )*(sudo|\./dev|\S*pip|python3 -m venv|systemctl|loginctl|cmake)\b")
# Slurm's test is opt-in, and tests/frameworks has the trainers.
NEEDS_MORE = re.compile(r"#SBATCH|GpuMonitor")

TRAIN = f"""
import ctypes, time, gputape
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
gpu.gputape_sim_hold(0, ctypes.c_double(4096))
gpu.gputape_sim_busy(0, ctypes.c_double(0.9))
with gputape.span("epoch"):
    for _ in gputape.steps(range(20)): time.sleep(0.03)
"""

LOG = "timestamp, index, utilization.gpu [%], memory.used [MiB]\n" + "".join(
    f"2026/01/05 09:30:{second:02}.000, 0, 80 %, 4096 MiB\n" for second in range(60)
)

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


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("user"))
    folder = machine.folder
    (folder / "train.py").write_text(TRAIN)
    (folder / "gpu.csv").write_text(LOG)
    machine.record("-o", "run.tape", sys.executable, "train.py")
    machine.gputape("record", "--duration", "200ms", "-o", "history/")
    shutil.copytree(folder / "history", folder / f"gputape-history/{os.uname().nodename}")
    for name in ["old", "new", "gputape-runs/run", ".nv_gpu_stat/collect.h5.tapes/run"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / "run.tape", folder / f"{name}.tape")
    for name in ["run.parquet", "run.h5"]:
        assert machine.gputape("export", "run.tape", "-o", name).returncode == 0
    return folder


@pytest.fixture
def user(machine, users_files):
    own = shutil.ignore_patterns("state", "tmp", "scenario.json")
    shutil.copytree(users_files, machine.folder, ignore=own, dirs_exist_ok=True)
    prefix = machine.folder / "build/dev"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib").symlink_to(SIM.parents[1])
    (prefix / "bin/gputape").write_text(GPUTAPE_OF_A_USER)
    (prefix / "bin/gputape").chmod(0o755)
    machine.env["PATH"] = f"{prefix}/bin:{os.path.dirname(sys.executable)}:{machine.env['PATH']}"
    machine.env["LD_LIBRARY_PATH"] = str(SIM)
    return machine


@pytest.mark.parametrize("place", ready(SHELL_EXAMPLES))
def test_a_shell_example_works(user, place):
    if "gputape attach" in SHELL_EXAMPLES[place]:
        (user.folder / "running/train.py").parent.mkdir()
        (user.folder / "running/train.py").write_text(f"{TRAIN}print(flush=True); time.sleep(60)")
        job = user.spawn(sys.executable, "running/train.py")
        job.stdout.readline()
        # So that the example finds no other test's job.
        pgrep = user.folder / "build/dev/bin/pgrep"
        pgrep.write_text(f"#!/bin/sh\necho {job.pid}\n")
        pgrep.chmod(0o755)
    result = user.call("bash", "-e", "-o", "pipefail", "-c", SHELL_EXAMPLES[place])
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("place", ready(blocks("python")))
def test_a_python_example_works(user, place):
    result = user.call(*python(PYTHON_PRELUDE + blocks("python")[place]))
    assert result.returncode == 0, result.stderr
