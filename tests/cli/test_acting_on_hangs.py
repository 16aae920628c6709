"""--hang-after, --on-hang and --on-warning."""

import os
import signal
import time
from subprocess import PIPE

import psutil
import pytest
from machine import JOB, event_kinds, is_gone, python, until
from tape_reader import read_tape

# Steps, then stands still inside one until a line comes, again and again.
STALLING = """
import gputape, sys, time
print("ready", flush=True)
for step in gputape.steps(range(1, 10**6)):
    time.sleep(0.02)
    if step % {steps} == 0: sys.stdin.readline()
"""


def stalling(before="", steps=20):
    return python(before + STALLING.format(steps=steps))


def line_with(stream, part):
    return next(line for line in stream if part in line)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--hang-after", "soon"], "takes a length of time"),
        (["--hang-after", "0"], "from 1s to 7d"),
        (["--hang-after", "8d"], "from 1s to 7d"),
        (["--on-hang", "kill"], "--on-hang takes stop"),
        (["--on-warning", ""], "needs a COMMAND"),
    ],
)
def test_a_bad_option_is_refused_before_the_job_starts(machine, options, reason):
    result = machine.gputape("run", *options, "touch", "ran")
    assert result.returncode == 125
    assert reason in result.stderr
    assert not (machine.folder / "ran").exists()


@pytest.mark.parametrize(
    ("rank", "options", "patience_s"),
    [(True, [], 600), (True, ["--hang-after", "1m"], 60), (False, [], None)],
)
def test_one_wrapper_among_several_is_slow_to_stop_its_rank(machine, rank, options, patience_s):
    machine.env.update({"RANK": "1", "WORLD_SIZE": "2"} if rank else {})
    assert machine.gputape("run", "--on-hang", "stop", *options, "true").returncode == 0
    (tape,) = machine.folder.rglob("*.tape")
    assert read_tape(tape).job.get("hang_after_s") == patience_s


def test_a_hang_is_only_warned_of_and_so_is_the_next(machine):
    wrapper = machine.start("-q", "-o", "run.tape", "--hang-after", "2s", *stalling(steps=150))
    assert "step 150" in line_with(wrapper.stderr, "gputape: hang: ")
    wrapper.stdin.write("\n")
    wrapper.stdin.flush()
    # Marks show the second only once it is the longer, so the stack may show it first.
    second = line_with(wrapper.stderr, "gputape: hang: ")
    assert "step 300" in second or "code stood still" in second
    assert not is_gone(wrapper.job)
    wrapper.terminate()
    assert wrapper.wait() == -signal.SIGTERM
    kinds = [kind for kind in event_kinds(machine.report("run.tape")) if kind != "no_stacks"]
    assert kinds == ["warning", "hang_over", "warning"]


FAMILY = """
import os, signal, subprocess, sys
def child(name, script):
    subprocess.Popen(["sh", "-c", f"echo $$ > {name}.pid; {script}"], start_new_session=True)
child("stopped", "trap 'touch termed; exit' TERM; kill -STOP $$; sleep 600")
child("deaf", "trap '' TERM; exec sleep 600")
subprocess.run("sleep 600 & echo $! > orphan.pid", shell=True)
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
"""

# It ends after the job, and leaves a process of its own behind.
PATIENT_HOOK = """
sleep 600 & echo $! > hook.pid
while kill -0 $(cat deaf.pid); do sleep 0.1; done; sleep 0.5; touch finished
"""


def test_a_stop_ends_all_of_the_job_and_nothing_else(machine):
    options = ["--hang-after", "2s", "--on-hang", "stop", "--on-warning", PATIENT_HOOK]
    # The shell's earlier child becomes gputape's.
    launcher = ["sh", "-c", 'sleep 600 >&- 2>&- & echo $! > elder.pid; exec "$@"', "sh"]
    command = [*launcher, machine.executable, "run", "-o", "run.tape", *options]
    wrapper = machine.spawn(*command, *stalling(FAMILY), stdin=PIPE)

    def process(name):
        file = machine.folder / f"{name}.pid"
        pid = int(until(lambda: file.exists() and file.read_text()))
        machine.started.append(psutil.Process(pid))
        return machine.started[-1]

    job = [process(name) for name in ("stopped", "deaf", "orphan")]
    others = [process(name) for name in ("elder", "hook")]
    assert wrapper.wait(90) == 124
    assert [is_gone(each) for each in job + others] == [True] * 3 + [False] * 2
    assert (machine.folder / "termed").exists()
    assert (machine.folder / "finished").exists()
    summary = machine.report("run.tape")
    assert [kind for kind in event_kinds(summary) if "hang" in kind] == ["hang_stop"]
    assert summary["jobs"][0]["exit_code"] == 0
    assert summary["post_mortem"]["cause"] == "hang"
    assert "when gputape stopped it" in summary["post_mortem"]["message"]


def test_a_job_is_not_stopped_for_having_been_suspended(machine):
    options = ["-o", "run.tape", "--hang-after", "2s", "--on-hang", "stop"]
    wrapper = machine.start("-q", *options, *stalling(steps=10**6))
    until(lambda: machine.recorded_s() > 1.5)
    os.killpg(wrapper.pid, signal.SIGSTOP)
    time.sleep(5)
    os.killpg(wrapper.pid, signal.SIGCONT)
    resumed_s = machine.recorded_s()
    until(lambda: wrapper.poll() is not None or machine.recorded_s() > resumed_s + 3)
    wrapper.terminate()
    assert wrapper.wait() == -signal.SIGTERM


NOSY_HOOK = """
cat > input; env > variables; kill -HUP $PPID
echo first; echo "refused password=hunter2hunter2" >&2; trap '' TERM; kill 0; exit 3
"""


def test_the_command_gets_the_warning_as_data_and_cannot_touch_the_job(machine):
    machine.script(gpus=[{}], faults=[{"kind": "xid", "xid": 79, "at_s": 1}])
    tape = "$(touch spliced).tape"
    script = 'echo $$; "$@" hold=100 sleep=2; until [ -e go ]; do sleep 0.05; done; cat'
    command = [machine.executable, "run", "-o", tape, "--on-warning", NOSY_HOOK]
    wrapper = machine.spawn(*command, "sh", "-c", script, "sh", *JOB, stdin=PIPE, bufsize=1)
    job = psutil.Process(int(wrapper.stdout.readline()))
    machine.started.append(job)
    wrapper.stdin.write("for the job\n")
    warning = line_with(wrapper.stderr, "Xid 79").removeprefix("gputape: ").strip()
    assert line_with(wrapper.stderr, "--on-warning") == (
        "gputape: the command of --on-warning exited with code 3: refused password=***\n"
    )
    (machine.folder / "go").touch()
    assert wrapper.communicate()[0] == "for the job\n"
    assert wrapper.returncode == 0
    variables = (machine.folder / "variables").read_text().splitlines()
    assert {
        f"GPUTAPE_WARNING={warning}",
        "GPUTAPE_WARNING_KIND=gpu",
        f"GPUTAPE_TAPE={machine.folder / tape}",
        f"GPUTAPE_JOB_PID={job.pid}",
    } <= set(variables)
    assert (machine.folder / "input").read_text() == ""
    assert not (machine.folder / "spliced").exists()
    assert b"hunter2" not in (machine.folder / tape).read_bytes()


def test_the_commands_work_is_not_counted_as_the_jobs(machine):
    machine.script(gpus=[{}], faults=[{"kind": "xid", "xid": 79, "at_s": 1}])
    (machine.folder / "burn.py").write_text(
        "import time\nwhile time.process_time() < 1: pass\nopen('burnt', 'w')"
    )
    script = '"$@" hold=100 sleep=1.5; until [ -e burnt ]; do sleep 0.2; done; sleep 0.2'
    hook = f"{machine.interpreter} burn.py &"
    summary = machine.record("--on-warning", hook, "sh", "-c", script, "sh", *JOB)
    assert summary["jobs"][0]["cpu_s"] < 0.8


# Its stack never moves. It prints for longer than its patience, and then only its heartbeat does.
PRINTING = """
import threading, time
def beat():
    while True: print("alive", flush=True); time.sleep(0.5)
threading.Thread(target=beat, daemon=True).start()
for pause_s in [0.25] * 20 + [600]: print(pause_s, flush=True); time.sleep(pause_s)
"""


def test_a_job_that_prints_is_stopped_only_when_its_main_thread_falls_silent(machine):
    options = ["-o", "a run.tape", "--hang-after", "3s", "--on-hang", "stop"]
    result = machine.gputape("run", *options, *python(PRINTING))
    assert result.returncode == 124
    assert "600" in result.stdout
    assert "a run.tape'` shows" in result.stderr
    assert "Note: hang" not in result.stderr
    assert machine.report("a run.tape")["findings"][0]["kind"] == "hang"


def test_whoever_asks_about_hangs_is_told_that_they_need_stacks(machine):
    for options, is_told in [(["--on-hang", "stop"], True), ([], False)]:
        result = machine.gputape("run", "--no-stacks", *options, "true")
        assert ("will go unseen" in result.stderr) == is_told
