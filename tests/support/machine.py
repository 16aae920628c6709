"""A folder with simulated GPUs, in which the real `gputape` is run as a user would run it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

REPO = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUTAPE_BUILD_DIR", REPO / "build/dev")).resolve()
GPUTAPE = str(BUILD / "bin/gputape")
SIM = BUILD / "lib/gputape/sim"
JOB = [str(SIM / "gputape-sim"), "job"]
AMD_MODELS = ("mi300x", "rx7800xt", "phoenix")
OWN_PIDS = ["unshare", "-Urpf", "--mount-proc"]


def can_unshare():
    try:
        return subprocess.run([*OWN_PIDS, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def until(condition, seconds=30):
    """Waits for a state and not for a moment, so that a busy machine changes nothing."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.01)
    return result


def python(program):
    return [sys.executable, "-c", program]


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def event_kinds(summary):
    return [event["kind"] for event in summary["events"]]


class Machine:
    def __init__(self, folder, build=BUILD, interpreter=sys.executable, uid=None):
        self.folder = folder
        self.executable = str(build / "bin/gputape")
        self.sim = build / "lib/gputape/sim"
        self.interpreter = interpreter
        self.as_user = {} if uid is None else {"user": uid, "group": uid, "extra_groups": []}
        self.started = []
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "PYTHONPATH": str(build / "python"),
            "MPLCONFIGDIR": str(BUILD / "matplotlib"),
            "TMPDIR": str(folder / "tmp"),
            "GPUTAPE_NVML_LIBRARY": str(self.sim / "libnvidia-ml.so.1"),
            "GPUTAPE_SIM_STATE": str(folder / "state"),
            # A folder with no GPU in it, whatever this machine has.
            "GPUTAPE_SYSFS_ROOT": str(self.sim),
        }
        (folder / "tmp").mkdir()
        self.script(gpus=[{"model": "h100"}])

    def script(self, **scenario):
        (self.folder / "scenario.json").write_text(json.dumps(scenario))
        (self.folder / "state").unlink(missing_ok=True)
        self.env["GPUTAPE_SIM_SCENARIO"] = str(self.folder / "scenario.json")
        if any(gpu.get("model") in AMD_MODELS for gpu in scenario.get("gpus", [])):
            self.env["GPUTAPE_SYSFS_ROOT"] = str(self.folder / "sys")
            served = self.call(self.sim / "gputape-sim", "sysfs", "sys")
            assert served.returncode == 0, served.stderr

    def options(self, **changes):
        """For `subprocess`, to start a program on this machine."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return {"env": self.env, "cwd": self.folder, **pipes, **self.as_user, **changes}

    def call(self, *command, **options):
        return subprocess.run(command, timeout=60, **self.options(**options))

    def gputape(self, *arguments, **options):
        return self.call(self.executable, *arguments, **options)

    def json(self, *arguments):
        result = self.gputape(*arguments)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def report(self, *arguments):
        return self.json("report", "--json", "-", *arguments)

    def record(self, *arguments, launcher=()):
        """The summary of a run that succeeds. What it printed is kept in `stderr`."""
        result = self.call(*launcher, self.executable, "run", "--json", "summary.json", *arguments)
        assert result.returncode == 0, result.stderr
        self.stderr = result.stderr
        return json.loads((self.folder / "summary.json").read_text())

    def truth(self):
        return json.loads(self.call(self.sim / "gputape-sim", "truth").stdout)["gpus"]

    def spawn(self, *command, **options):
        """A program that goes on beside the test, and is killed after it."""
        options = {"preexec_fn": own_group_with_default_signals, **options}
        process = subprocess.Popen(command, **self.options(**options))
        self.started.append(psutil.Process(process.pid))
        return process

    def start(self, *arguments, **options):
        """A run in a process group of its own, whose job prints a line when it is ready."""
        options = {"stdin": subprocess.PIPE, **options}
        wrapper = self.spawn(self.executable, "run", *arguments, **options)
        wrapper.first_line = wrapper.stdout.readline().strip()
        children = self.started[-1].children()
        self.started += children
        wrapper.family = {child.name(): child for child in children}
        wrapper.recorder = wrapper.family.pop("gputape-record")
        wrapper.witness = wrapper.family.pop("signal-witness")
        (wrapper.job,) = wrapper.family.values()
        return wrapper

    def recorded_s(self, tape="run.tape"):
        result = self.gputape("report", "--json", "-", tape)
        return json.loads(result.stdout)["duration_s"] if result.returncode == 0 else 0

    def clean_up(self):
        # That ends the simulator's process.
        (self.folder / "sys/gputape-simulated").unlink(missing_ok=True)
        for process in self.started:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def own_group_with_default_signals():
    os.setpgid(0, 0)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)
