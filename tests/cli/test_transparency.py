"""The job runs as if it were not wrapped."""

import os
import pty
import select
import signal
import subprocess
import sys

import psutil
import pytest
from machine import GPUTAPE, OWN_PIDS, own_group_with_default_signals, python, until

# Prints a line for each signal that it gets, until SIGRTMIN.
COUNTER = """
import os, signal, sys
watched = {int(sys.argv[1]), signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
if sys.argv[2:]: os.setpgid(0, 0)
print("ready", flush=True)
while signal.sigwait(watched) != signal.SIGRTMIN: print("got", flush=True)
"""
PASSED_ON = ["INT", "QUIT", "TERM", "HUP", "USR1", "USR2"]


def count_deliveries(machine, name, send, *more):
    number = getattr(signal, "SIG" + name)
    wrapper = machine.start("-q", *python(COUNTER), str(int(number)), *more)
    send(wrapper, number)
    assert wrapper.stdout.readline() == "got\n"
    # The wrapper takes signals in the order of their numbers, so a duplicate comes before this.
    wrapper.send_signal(signal.SIGRTMIN)
    rest = wrapper.stdout.read()
    assert wrapper.wait() == 0
    return 1 + rest.count("got")


@pytest.mark.parametrize("name", PASSED_ON)
def test_a_signal_to_gputape_alone_is_passed_on(machine, name):
    assert count_deliveries(machine, name, lambda wrapper, n: wrapper.send_signal(n)) == 1


@pytest.mark.parametrize("name", PASSED_ON)
def test_a_signal_to_the_group_comes_once(machine, name):
    assert count_deliveries(machine, name, lambda wrapper, n: os.killpg(wrapper.pid, n)) == 1
    assert machine.report()["complete"]


def test_a_signal_to_every_process_comes_once(machine):
    def as_slurm_does(wrapper, number):
        for process in (wrapper.recorder, wrapper.witness, wrapper.job, wrapper):
            process.send_signal(number)

    assert count_deliveries(machine, "TERM", as_slurm_does) == 1
    assert machine.report()["complete"]


def test_a_job_that_left_the_group_still_gets_its_signals(machine):
    def to_group(wrapper, number):
        os.killpg(wrapper.pid, number)

    assert count_deliveries(machine, "TERM", to_group, "own group") == 1


def test_the_witness_does_not_answer_to_gputapes_name(machine):
    wrapper = machine.start("sh", "-c", "echo ready; read line")
    title = " ".join(wrapper.witness.cmdline())
    assert "gputape" not in title
    assert "read line" in title


@pytest.mark.parametrize("code", [0, 1, 42, 255])
def test_the_exit_code_is_the_jobs(machine, code):
    assert machine.gputape("run", "sh", "-c", f"exit {code}").returncode == code
    assert machine.report()["jobs"][0]["exit_code"] == code


@pytest.mark.parametrize("name", ["KILL", "TERM", "SEGV", "PIPE"])
def test_a_fatal_signal_is_the_jobs(machine, name):
    result = machine.gputape("run", "sh", "-c", f"ulimit -c 0; kill -{name} $$")
    number = getattr(signal, "SIG" + name)
    assert result.returncode == -number
    assert f"Killed by SIG{name}" in result.stderr
    assert machine.report()["jobs"][0]["signal"] == number


def test_as_pid_1_a_fatal_signal_becomes_a_code(machine, namespaces):
    assert machine.call(*OWN_PIDS, GPUTAPE, "run", "sh", "-c", "kill $$").returncode == 143


def test_in_a_pid_namespace_that_has_no_process_yet_the_job_ends_as_it_would(machine, namespaces):
    result = machine.call("unshare", "-Urp", GPUTAPE, "run", "sh", "-c", "exit 7")
    assert result.returncode == 7
    assert "unrecorded; give unshare --fork" in result.stderr


def start_held_up_after_the_job(machine, ending):
    """Its summary is printed, and it waits for a reader of the pipe that is its `--json`."""
    os.mkfifo(machine.folder / "pipe")
    wrapper = machine.spawn(GPUTAPE, "run", "--json", "pipe", "--csv", "a.csv", "sh", "-c", ending)
    assert any(line.startswith("Tape:") for line in wrapper.stderr)
    return wrapper


def test_a_signal_after_the_job_costs_neither_its_code_nor_its_outputs(machine):
    wrapper = start_held_up_after_the_job(machine, "exit 0")
    wrapper.terminate()
    reader = os.open(machine.folder / "pipe", os.O_RDWR)
    assert wrapper.wait() == 0
    os.close(reader)
    assert (machine.folder / "a.csv").exists()


@pytest.mark.parametrize(("ending", "code"), [("exit 3", 3), ("kill -USR2 $$", -signal.SIGUSR2)])
def test_a_signal_ends_a_stuck_output_as_the_job_ended(machine, ending, code):
    wrapper = start_held_up_after_the_job(machine, ending)
    wrapper.send_signal(signal.SIGINT)
    assert wrapper.wait() == code
    assert "`gputape report` makes them" in wrapper.stderr.read()


def test_a_secret_reaches_no_name_message_or_tape(machine):
    missing = machine.gputape("run", "HF_TOKEN=hf_MADEUP", "python", "x.py")
    assert missing.returncode == 127
    assert "HF_TOKEN=***: it sets a variable, so put `env` before it" in missing.stderr
    said = missing.stderr + machine.gputape("run", "hf_MADEUP").stderr
    said += machine.gputape("run", "--api-key=MADEUP", "true").stderr
    said += machine.gputape("HF_TOKEN=MADEUP", "run", "true").stderr
    given = machine.gputape("run", "env", "DB_PASS=MADEUP", "printenv", "DB_PASS")
    assert given.stdout == "MADEUP\n"
    assert "MADEUP" not in said + given.stderr
    tapes = list((machine.folder / "gputape-runs").iterdir())
    assert len(tapes) == 3
    assert not any("MADEUP" in tape.name or b"MADEUP" in tape.read_bytes() for tape in tapes)


def test_a_command_that_cannot_run_ends_as_in_a_shell(machine):
    missing = machine.gputape("run", "no-such-program")
    assert missing.returncode == 127
    assert missing.stderr == "gputape: cannot run no-such-program: command not found\n"
    assert machine.gputape("run", "./scenario.json").returncode == 126


@pytest.mark.parametrize(
    "arguments",
    [[], ["--bogus", "true"], ["-i", "soon", "true"], ["-i0", "true"], ["--gpus", "x", "true"]],
)
def test_bad_usage_is_125(machine, arguments):
    result = machine.gputape("run", *arguments)
    assert result.returncode == 125
    assert "gputape run --help" in result.stderr


@pytest.mark.parametrize("options", [["-q"], ["-qo", "a.tape", "--"], ["-qi1s", "--json=a.json"]])
def test_arguments_reach_the_job_untouched(machine, options):
    arguments = [b"-o", b"--", b"", b"a b", b"--help", b"\xff\xfe", b"x" * 100_000]
    result = machine.gputape("run", *options, "printf", "%s\\n", *arguments, text=False)
    assert result.stdout.split(b"\n")[:-1] == arguments
    assert result.stderr == b""


def test_the_job_inherits_exactly_what_gputape_did(machine):
    def odd_state():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.dup2(1, 7)
        os.close(0)
        os.umask(0o027)

    for probe in (
        ["grep", "-E", "^(SigBlk|SigIgn|Umask)", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["env", "-u", "GPUTAPE_RECORDER"],
        ["cat", "/proc/self/limits"],
    ):
        bare = machine.call(*probe, preexec_fn=odd_state, close_fds=False)
        wrapped = machine.gputape("run", *probe, preexec_fn=odd_state, close_fds=False)
        assert (wrapped.returncode, wrapped.stdout) == (0, bare.stdout)


def test_standard_input_is_the_jobs(machine):
    assert machine.gputape("run", "cat", input="a\nb").stdout == "a\nb"


def test_a_pipe_closes_when_the_job_closes_it(machine):
    wrapper = machine.start("sh", "-c", "echo ready; exec >&-; read line")
    assert wrapper.stdout.read() == ""
    assert wrapper.poll() is None


def test_an_output_that_fails_does_not_change_the_exit_code(machine):
    outputs = ["--json", "/proc/x.json", "--plot", "a.bmp", "--csv", "a.csv"]
    result = machine.gputape("run", "-q", *outputs, "true")
    assert (result.returncode, len(result.stderr.splitlines())) == (0, 2)
    assert (machine.folder / "a.csv").exists()


def test_an_output_never_replaces_a_tape(machine):
    assert "would overwrite" in machine.gputape("run", "-ob", "--csv", "b", "true").stderr
    assert machine.gputape("report", "--json", "b").returncode == 2
    assert machine.report("b")["complete"]


def test_an_orphan_does_not_hold_up_the_exit(machine):
    job = "sleep 60 >/dev/null 2>&1 & echo $!"
    orphan = psutil.Process(int(machine.gputape("run", "sh", "-c", job).stdout))
    assert orphan.status() != psutil.STATUS_ZOMBIE
    orphan.kill()


def test_a_job_stopped_and_continued_by_itself_takes_gputape_along(machine):
    wrapper = machine.start("sh", "-c", "echo ready; read line")
    wrapper.job.suspend()
    until(lambda: psutil.Process(wrapper.pid).status() == psutil.STATUS_STOPPED)
    wrapper.job.resume()
    wrapper.communicate("go\n")
    assert wrapper.returncode == 0


class Terminal:
    """An interactive shell."""

    def __init__(self, machine):
        self.screen = ""
        self.pid, self.keyboard = pty.fork()
        if self.pid == 0:
            for number in (signal.SIGINT, signal.SIGTSTP):
                signal.signal(number, signal.SIG_DFL)
            os.chdir(machine.folder)
            os.execvpe("bash", ["bash", "--norc", "-i"], {**machine.env, "TERM": "xterm"})
        machine.started.append(psutil.Process(self.pid))

    def type(self, keys, then):
        os.write(self.keyboard, keys.encode())

        def shows():
            if select.select([self.keyboard], [], [], 0)[0]:
                self.screen += os.read(self.keyboard, 65536).decode(errors="replace")
            return then in self.screen

        until(shows)
        shown, _, self.screen = self.screen.partition(then)
        return shown


def test_job_control_in_a_real_shell(machine):
    (machine.folder / "job.py").write_text(
        "import os\nprint('tty', os.isatty(0), os.isatty(1))\nwhile True: print(input().upper())\n"
    )
    terminal = Terminal(machine)
    terminal.type(f"{GPUTAPE} run {sys.executable} job.py\n", then="tty True True")
    terminal.type("\x1a", then="Stopped")
    terminal.type("echo status $?\n", then="status 148")
    terminal.type("fg\n", then="job.py")
    terminal.type("hello\n", then="HELLO")
    shown = terminal.type("\x03", then="Tape:")
    assert shown.count("KeyboardInterrupt") == 1
    assert "\x1b[31mKilled by SIGINT" in shown
    terminal.type("echo status $?\n", then="status 130")
    shown = terminal.type(f"NO_COLOR=1 {GPUTAPE} run true\n", then="Tape:")
    assert "\x1b[" not in shown[shown.index("gputape: true") - 8 :].replace("\x1b[?2004l", "")


def test_ctrl_c_before_the_job_starts_ends_gputape(machine):
    machine.script(init="hang")
    wrapper = subprocess.Popen(
        [GPUTAPE, "run", "sleep", "60"],
        env=machine.env,
        cwd=machine.folder,
        preexec_fn=own_group_with_default_signals,
    )
    machine.started.append(psutil.Process(wrapper.pid))
    until(lambda: len(machine.started[0].children()) >= 2)
    os.killpg(wrapper.pid, signal.SIGINT)
    assert wrapper.wait() == -signal.SIGINT
