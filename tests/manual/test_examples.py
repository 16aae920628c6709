"""Runs what the manual and --help show, in a folder with the files that they speak of."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
from machine import GPUTAPE, REPO, python
from manual import COMMANDS, FENCED, blocks, help_of

# Such a command builds, installs or changes the machine. It is never run here, and must be in one
# of the two tables below.
SETS_UP = re.compile(
    r"(^|[;&|] *)(\S+=\S+ )*"
    r"(sudo|\./dev|\.ci/run|\S*pip|python3? -m (venv|pip)|git|apt\S*|systemctl|loginctl|cmake) "
)

# This file runs only on request; see CONTRIBUTING.md.
FRESH = "tests/packaging/test_fresh_machine.py"
INSTALL = "tests/packaging/test_install.py"

# Where each command is run, and how it is written there.
RUN_ELSEWHERE = {
    "./dev test": (".ci/run", "step ./dev test"),
    "./dev gpu-check --simulate": (
        f"{FRESH}::test_dev_builds_the_hardware_check_with_no_micromamba",
        "dev gpu-check --simulate",
    ),
    "python3 -m venv ~/gputape-env": (
        f"{FRESH}::test_pip_installs_the_checkout",
        "python3 -m venv env",
    ),
    "~/gputape-env/bin/pip install .": (
        f"{FRESH}::test_pip_installs_the_checkout",
        'pip install ."',
    ),
    "cmake --install build/plain --prefix ~/.local": (
        f"{INSTALL}::test_cmake_install_needs_only_the_system_runtime",
        '"cmake", "--install", BUILD, "--prefix"',
    ),
}

# By the reason.
NEVER_RUN = {
    "It needs root.": [
        "sudo apt-get install slurmctld slurmd slurm-client munge iproute2",
        "sudo apt-get install runsc",
    ],
    "It needs a systemd session.": [
        "systemctl --user enable --now gputape",
        "loginctl enable-linger",
    ],
    "It needs a real GPU.": ["./dev gpu-check --out results"],
    "It builds everything again.": [
        "cmake -B build/plain && cmake --build build/plain -j4",
        "./dev gpu-check pack",
    ],
    "It is how a developer starts the tests that run only on request.": [
        "sudo GPUTAPE_TEST_SLURM=1 ./dev test tests/clusters/test_slurm.py",
        "sudo GPUTAPE_TEST_RUNSC=1 ./dev test -k gvisor",
        "sudo GPUTAPE_TEST_INSTALLS=1 ./dev test -k fresh_machine",
        "python3 -m venv ~/tensorpack",
        "~/tensorpack/bin/pip install tensorpack==0.11 'tensorflow-cpu==2.15.*' 'numpy<1.24'"
        " 'setuptools<80'",
        "GPUTAPE_TENSORPACK_ENV=~/tensorpack ./dev test -k tensorpack",
    ],
}

PYTHON_PRELUDE = """
import ctypes, time, gputape, h5py, numpy, pandas
loader = range(3)
train = validate = lambda *batch: time.sleep(0.1)
"""

LIGHTNING_PRELUDE = """
import torch
from lightning import LightningModule, Trainer
class Model(LightningModule):
    def training_step(self, batch):
        # The examples set no number of epochs.
        self.trainer.should_stop = True
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())
model, loader = Model(), torch.utils.data.DataLoader(torch.ones(3, 1))
model.layer = torch.nn.Linear(1, 1)
"""

# Whether a limit is kept depends on the machine's speed, so any verdict will do.
GPUTAPE_OF_A_USER = f"""#!/bin/sh
{sys.executable} -IS {Path(__file__).with_name("stopping_gputape.py")} {GPUTAPE} "$@"
code=$?
case $1:$code in check:1 | check:3) exit 0 ;; *) exit $code ;; esac
"""


def commands_in(script):
    for line in script.replace("\\\n", "").splitlines():
        line = re.sub(r"(^| +)# .*", "", line).strip()
        # These two build gputape, as test_fresh_machine.py checks, and then become it.
        if line := re.sub(r"^\./dev (?=run |demo\b)", "gputape ", line):
            yield line


# A demo takes long, so one that test_outputs.py runs is not run twice.
SHOWN_DEMOS = {of.output_of for of in FENCED if of.output_of.startswith("gputape demo")}


def runnable(script):
    lines = commands_in(script)
    return "\n".join(of for of in lines if not SETS_UP.search(of) and of not in SHOWN_DEMOS)


SHELL_EXAMPLES = {
    **{place: runnable(text) for place, text in blocks("sh").items() if runnable(text)},
    **{f"{name} --help": help_of(name).split("Examples:\n")[1] for name in COMMANDS},
}
# By their text, since loading Lightning for each copy would take long.
LIGHTNING_EXAMPLES = {text: at for at, text in blocks("python").items() if "Trainer(" in text}
PYTHON_EXAMPLES = [at for at, text in blocks("python").items() if text not in LIGHTNING_EXAMPLES]


def install(user, name, script):
    (user.bin / name).unlink(missing_ok=True)
    (user.bin / name).write_text(script)
    (user.bin / name).chmod(0o755)


@pytest.mark.parametrize("place", SHELL_EXAMPLES)
def test_a_shell_example_works(user, place):
    install(user, "gputape", GPUTAPE_OF_A_USER)
    if re.search("gputape attach|pgrep", SHELL_EXAMPLES[place]):
        (user.folder / "running/train.py").parent.mkdir()
        train = (user.folder / "train.py").read_text()
        (user.folder / "running/train.py").write_text(f"{train}print(flush=True); time.sleep(60)")
        job = user.spawn(sys.executable, "running/train.py")
        job.stdout.readline()
        # So that the example finds no other test's job.
        install(user, "pgrep", f"#!/bin/sh\necho {job.pid}\n")
    result = user.call("bash", "-e", "-o", "pipefail", "-c", SHELL_EXAMPLES[place])
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("place", PYTHON_EXAMPLES)
def test_a_python_example_works(user, place):
    result = user.call(*python(PYTHON_PRELUDE + blocks("python")[place]))
    assert result.returncode == 0, result.stderr


@pytest.mark.frameworks
@pytest.mark.timeout(600)
@pytest.mark.parametrize("text", LIGHTNING_EXAMPLES, ids=LIGHTNING_EXAMPLES.get)
def test_a_lightning_example_records_its_step(user, text):
    environment = subprocess.check_output([REPO / "scripts/frameworks-env"], text=True).strip()
    user.env["GPUTAPE_DIR"] = "trained"
    command = [f"{environment}/bin/python", "-c", LIGHTNING_PRELUDE + text]
    result = subprocess.run(command, timeout=280, **user.options())
    assert result.returncode == 0, result.stderr
    assert user.report("trained")["steps"]["count"] > 0


def test_each_command_that_is_not_run_here_is_accounted_for():
    scripts = [*blocks("sh").values(), *blocks("bash").values()]
    left_out = {line for text in scripts for line in commands_in(text) if SETS_UP.search(line)}
    assert left_out == set(RUN_ELSEWHERE).union(*NEVER_RUN.values())


@pytest.mark.parametrize("command", RUN_ELSEWHERE)
def test_a_command_is_run_where_the_table_says(command):
    place, as_written = RUN_ELSEWHERE[command]
    file, _, name = place.partition("::")
    source = (REPO / file).read_text()
    if name:
        (test,) = [of for of in ast.parse(source).body if getattr(of, "name", "") == name]
        source = ast.get_source_segment(source, test)
    assert as_written in source


def test_no_command_is_in_a_block_that_nothing_runs():
    """test_stand_ins.py runs the `bash` blocks."""
    command = re.compile(r"^(\$ |(gputape [a-z]+|\./dev|pip install|python3?) )", re.M)
    assert [
        block.place
        for block in FENCED
        if block.language not in ("sh", "bash", "python")
        and not block.output_of
        and command.search(block.text)
    ] == []
