import json
import os
import subprocess
from pathlib import Path

import pytest
from machine import BUILD, GPUTAPE, REPO, SIM

JOBS = Path(__file__).parent / "jobs"


def neighbour(busy):
    return {"neighbours": [{"timeline": [{"at_s": 0, "memory_mib": 1000, "busy": busy}]}]}


class Trainings:
    """Runs the frameworks' Python on three GPUs: one free, one 30% busy and one 90% busy."""

    def __init__(self, machine, environment):
        self.machine = machine
        self.folder = machine.folder
        self.python = str(environment / "bin/python")
        machine.script(gpus=[{}, neighbour(0.3), neighbour(0.9)])
        self.env = {
            **machine.env,
            "PATH": os.pathsep.join(
                [str(environment / "bin"), str(BUILD / "bin"), machine.env["PATH"]]
            ),
            "PYTHONPATH": os.pathsep.join([str(BUILD / "python"), str(JOBS)]),
            "SIMJOB": str(SIM / "libgputape-simjob.so"),
            "GLOO_SOCKET_IFNAME": "lo",
            "HF_HUB_OFFLINE": "1",
            "KERAS_BACKEND": "torch",
            "OMP_NUM_THREADS": "1",
        }

    def call(self, *command, **variables):
        result = subprocess.run(
            command,
            env={**self.env, **variables},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=280,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        self.stdout, self.stderr = result.stdout, result.stderr
        self.warnings = [line for line in self.stderr.splitlines() if line.startswith("gputape:")]

    def alone(self, job, *arguments, **variables):
        """Runs a module of `jobs` with no recorder but its own, and returns what it saved."""
        self.call(self.python, "-m", job, *arguments, **variables)
        return self.saved()

    def recorded(self, *command, options=(), **variables):
        """The summary of a command under `gputape run`, which must be the only recorder."""
        options = ["-q", "-o", "run.tape", "--json", "summary.json", *options]
        self.call(GPUTAPE, "run", *options, "--", *command, **variables)
        assert [tape.name for tape in self.tapes()] == ["run.tape"]
        return self.saved("summary")

    def saved(self, name="result"):
        return json.loads((self.folder / f"{name}.json").read_text())

    def tapes(self):
        return sorted(self.folder.rglob("*.tape"))

    def reports(self):
        return [self.machine.report(str(tape)) for tape in self.tapes()]


@pytest.fixture(scope="session")
def environment():
    made = subprocess.run([REPO / "scripts/frameworks-env"], stdout=subprocess.PIPE, check=True)
    return Path(os.fsdecode(made.stdout).strip())


@pytest.fixture
def trainings(machine, environment):
    return Trainings(machine, environment)


@pytest.fixture
def small_model(environment):
    """The folder of a pretrained model of 23 million weights, from the Hugging Face Hub."""
    download = """
import huggingface_hub
print(huggingface_hub.snapshot_download(
    "sentence-transformers/all-MiniLM-L6-v2",
    allow_patterns=["config.json", "model.safetensors", "tokenizer*.json"],
))
"""
    got = subprocess.run([environment / "bin/python", "-c", download], capture_output=True)
    if got.returncode != 0:
        pytest.skip(f"the model cannot be downloaded: {got.stderr.decode().splitlines()[-1]}")
    return os.fsdecode(got.stdout).strip()


@pytest.fixture
def tensorpack_trainings(machine):
    folder = os.environ.get("GPUTAPE_TENSORPACK_ENV")
    if not folder:
        pytest.skip("set GPUTAPE_TENSORPACK_ENV; see CONTRIBUTING.md")
    return Trainings(machine, Path(folder))
