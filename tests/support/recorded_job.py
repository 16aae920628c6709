"""A job that a test steers step by step, under `gputape run` or recording itself.

Faults are switched on and off by files, and the test waits until the recorder has seen each state,
so nothing depends on how fast the machine is.
"""

import contextlib
import json
import socket

import psutil
from machine import REPO, is_gone, until

WAYS = ["run", "library"]
PUPPET = (REPO / "tests/faults/puppet.py").read_text()

# The energy counter moves in steps of 100 ms, at up to 700 W, and is read as often.
ENERGY_SLACK_J = 2 * 70


def troubles(summary):
    """The kinds of its events, less the late start that a busy machine alone can cause."""
    return [each["kind"] for each in summary["events"] if "slow to start" not in each["message"]]


def peak(summary, gpu=0):
    return summary["gpus"][gpu]["job_memory_peak_mib"], summary["gpus"][gpu]["job_memory_method"]


def recorder_below(process):
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if child.cmdline()[1:] == ["--recorder"]:
                return child
    return None


class RecordedJob:
    def __init__(self, machine, way, tape="run.tape", launcher=(), first="", **options):
        """`first` is code that the job runs at its very start, before `record()`."""
        self.machine, self.way, self.tape = machine, way, tape
        script = machine.folder / "job.py"
        if not script.exists():
            script.write_text(PUPPET)
        self.line, theirs = socket.socketpair()
        self.line.settimeout(60)
        self.answers = self.line.makefile()
        job = [machine.interpreter, "-S", script, str(theirs.fileno())]
        command = [machine.executable, "run", "-o", tape, *job] if way == "run" else [*job, tape]
        library = str(machine.sim / "libgputape-simjob.so")
        env = {**machine.env, "PUPPET_GPU_LIBRARY": library, "PUPPET_FIRST": first}
        self.truths = {"before": machine.truth()}
        with theirs:
            self.process = machine.spawn(
                *launcher, *command, env=env, pass_fds=[theirs.fileno()], **options
            )
        assert self.receive() == "ready"
        top = psutil.Process(self.process.pid)
        self.family = [top, *top.children(recursive=True)]
        self.recorder = recorder_below(top)
        machine.started += self.family

    def receive(self):
        answer = self.answers.readline()
        assert answer, f"the job has ended: {self.process.communicate(timeout=60)}"
        return json.loads(answer)

    def do(self, code):
        """Runs code in the job, and gives its value if it is an expression."""
        self.line.sendall(json.dumps(code).encode() + b"\n")
        return self.receive()

    def mark_steps(self, count):
        self.do(f"for _ in gputape.steps(range({count})): pass")

    def reading(self, metric, position=0):
        gpus = self.do("gputape.latest()")
        return gpus[position][metric] if position < len(gpus) else None

    def await_reading(self, metric, value, position=0):
        until(lambda: self.reading(metric, position) == value)

    def await_first_sample(self):
        """Either of these is read once the level before the job is known."""
        until(
            lambda: any(
                gpu["sm_clock_mhz"] or gpu["power_limit_w"] for gpu in self.do("gputape.latest()")
            )
        )
        self.truths["begun"] = self.machine.truth()
        return self

    def hold(self, mib, gpu=0):
        """Returns once the recorder has seen it."""
        self.do(f"hold({mib}, {gpu})")
        self.await_reading("job_memory_mib", mib, gpu)

    def work(self, pct, gpu=0):
        """Returns once the recorder has seen it."""
        self.do(f"busy({pct / 100}, {gpu})")
        self.await_reading("utilization_pct", pct, gpu)

    def so_far(self):
        """The summary of all that is recorded by now; None if the recorder is slow to answer."""
        self.do("with gputape.span('look') as look: pass")
        return self.do("look.summary()") and self.machine.report(self.tape)

    def await_event(self, kind, count=1):
        until(lambda: (summary := self.so_far()) and troubles(summary).count(kind) >= count)

    def end(self):
        """Lets the job end, and checks that it was unharmed."""
        self.truths["ending"] = self.machine.truth()
        self.line.shutdown(socket.SHUT_WR)
        self.own_view = self.receive()
        stdout, self.stderr = self.process.communicate(timeout=60)
        self.line.close()
        assert self.process.returncode == 7, self.stderr
        assert stdout in ("result\n", None)
        assert not self.own_view["has_nvml"]
        # An empty line comes before the summary.
        self.warnings = ("\n" + (self.stderr or "")).partition("\n\n")[0].strip().splitlines()
        assert all(line.startswith("gputape: ") for line in self.warnings)

    def finish(self):
        self.end()
        return self.summary()

    def summary(self, tape=None):
        """Of a whole tape, once nothing of gputape is left running."""
        until(lambda: all(map(is_gone, self.family)))
        self.truths["after"] = self.machine.truth()
        self.tape = tape or self.tape
        summary = self.machine.report(self.tape)
        assert summary["complete"]
        assert self.own_view.get("summary", summary) == summary
        return summary

    def report_text(self):
        return " ".join(self.machine.gputape("report", self.tape).stdout.split())

    def was_warned(self, words):
        return sum(words in line for line in self.warnings) == 1

    def assert_true_energy(self, gpu):
        """It lies between the truths of a time inside the recording and of one around it."""
        true_j = {when: gpus[gpu["index"]]["energy_j"] for when, gpus in self.truths.items()}
        assert gpu["energy_j"] >= true_j["ending"] - true_j["begun"] - ENERGY_SLACK_J
        assert gpu["energy_j"] <= true_j["after"] - true_j["before"] + ENERGY_SLACK_J

    def assert_true_peak(self, summary, position=0):
        truth = self.truths["after"][summary["gpus"][position]["index"]]
        assert peak(summary, position) == (truth["job_memory_peak_mib"], "process")
