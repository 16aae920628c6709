"""`gputape top` in tmux."""

import os
import re
import shlex
import signal
import sys

import psutil
import pytest
from browser import HOSTILE
from machine import BUILD, GPUTAPE, JOB, until


def loaded(busy=0.5, memory_mib=40960, **more):
    timeline = [{"at_s": 0, "memory_mib": memory_mib, "busy": busy}]
    return {"model": "h100", "neighbours": [{"timeline": timeline}], **more}


def top_in(screen):
    shell = psutil.Process(int(screen.state("pane_pid")))
    return next(each for each in shell.children(recursive=True) if each.name() == "gputape")


def test_eight_gpus_and_their_processes_fit_80_by_24(machine, terminal):
    machine.script(gpus=[loaded(count=8)])
    screen = terminal()
    screen.run(GPUTAPE, "top", "-i", "100ms")
    text = screen.wait_for("7  50%", "q quit", "Process")
    assert "8 x H100" in text
    assert "[simulated] live" in text
    assert len(re.findall(r"40\.0/80 GiB.*/700 W.* C ", text)) == 8
    assert text.count("40,960") == 8


def test_it_follows_the_window_and_scrolls_when_that_is_small(machine, terminal):
    machine.script(gpus=[loaded(count=8)])
    screen = terminal()
    screen.run(GPUTAPE, "top")
    screen.wait_for("q quit")
    screen.tmux("resize-window", "-x", "150", "-y", "50")
    assert max(map(len, screen.wait_for("GPU 7  H100", "q quit").splitlines())) > 140
    for columns, rows in [(20, 3), (41, 5), (1, 1), (60, 9)]:
        screen.tmux("resize-window", "-x", str(columns), "-y", str(rows))
    screen.wait_for("2 more")
    screen.press(*["Down"] * 9)
    screen.wait_for("\n7 ")


def test_throttling_and_what_is_missing_are_named(machine, terminal):
    throttle = {"gpu": 0, "kind": "throttle", "reasons": ["sw_thermal"]}
    machine.script(gpus=[loaded(), {"model": "gb10"}], faults=[throttle])
    screen = terminal()
    screen.run(GPUTAPE, "top")
    text = screen.wait_for("C throttled", "not supported")
    assert "W throttled" not in text


def test_a_plain_terminal_gets_only_ascii_and_names_stay_text(machine, terminal):
    machine.script(gpus=[loaded(name="é\x1b]2;owned\x07\x1b[2J")])
    screen = terminal(locale="C")
    screen.run(GPUTAPE, "top", "-i", "100ms")
    text = screen.wait_for("===", "GiB", "?\\x1b]2;owned\\x07\\x1b[2J")
    assert text.isascii()
    assert screen.state("pane_title") != "owned"


def test_a_process_name_stays_text(machine, terminal):
    program = machine.folder / HOSTILE[-10:]
    program.symlink_to(JOB[0])
    machine.spawn(program, "job", "hold=100", "sleep=60")
    screen = terminal()
    screen.run(GPUTAPE, "top")
    screen.wait_for("\\x1b]0;owned\\x07")
    assert screen.state("pane_title") != "owned"


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ({"init": "hang"}, "Waiting for the first reading"),
        (
            {"faults": [{"kind": "hang", "call": "UtilizationRates", "at_s": 1}]},
            "a driver call hangs",
        ),
    ],
)
def test_a_stuck_driver_is_shown_and_does_not_stop_the_keys(machine, terminal, scenario, words):
    machine.script(gpus=[loaded()], **scenario)
    screen = terminal()
    screen.type(f"{shlex.quote(GPUTAPE)} top; echo ended $?")
    assert "50%" not in screen.wait_for(words)
    screen.press("q")
    screen.wait_for("ended 0")


@pytest.mark.parametrize("ending", ["q", "C-c", "C-z", signal.SIGTERM, signal.SIGSEGV])
def test_the_terminal_is_restored(machine, terminal, ending):
    screen = terminal()
    screen.type("ulimit -c 0; stty -g > before")
    # A shell with job control would put the modes back by itself.
    screen.type(f"sh -c 'trap : INT; {GPUTAPE} top; stty -g > after'")
    screen.wait_for("GiB")
    assert screen.state("alternate_on") == "1"
    if isinstance(ending, str):
        screen.press(ending)
    else:
        top_in(screen).send_signal(ending)
    until(lambda: screen.state("alternate_on") == "0")
    assert (screen.state("cursor_flag"), screen.state("wrap_flag")) == ("1", "1")
    if ending == "C-z":
        until(lambda: top_in(screen).status() == psutil.STATUS_STOPPED)
        screen.type("fg")
        screen.wait_for("GiB")
        screen.press("q")
    after = machine.folder / "after"
    assert (
        until(lambda: after.exists() and after.read_text())
        == (machine.folder / "before").read_text()
    )
    until(lambda: not list((machine.folder / "tmp").iterdir()))


def test_it_replays_a_log_with_pause_and_seek(machine, terminal):
    rows = [f"2026/01/05 09:{s // 60:02}:{s % 60:02}.000, 0, {s // 60 * 10} %" for s in range(601)]
    (machine.folder / "gpu.csv").write_text(
        "\n".join(["timestamp, index, utilization.gpu [%]", *rows])
    )
    screen = terminal()
    screen.run(GPUTAPE, "top", "gpu.csv")
    screen.wait_for("replay 0:0")
    screen.press("Space", "5")
    screen.wait_for("paused 5:00 of 10:00", " 50% ")
    screen.press("Left")
    screen.wait_for("paused 4:50", " 40% ")
    screen.press("Space", *["]"] * 9)
    screen.wait_for("ended 10:00", "100% ")


def test_it_follows_a_history_across_segments(machine, terminal):
    machine.spawn(GPUTAPE, "record", "--keep", "4s", "-o", "history/")
    first = until(lambda: list(machine.folder.glob("history/*")))[0]
    screen = terminal()
    screen.run(GPUTAPE, "top", "history")
    screen.wait_for("live", "0.0/80 GiB")
    until(lambda: not first.exists())
    machine.spawn(*JOB, "hold=20480", "sleep=60")
    screen.wait_for("20.0/80 GiB", "gputape-sim")


def test_without_a_terminal_or_a_driver_it_says_why(machine, terminal):
    result = machine.gputape("top")
    assert result.returncode == 2
    assert "gputape status" in result.stderr
    machine.script(init="no_driver")
    screen = terminal()
    screen.type(f"{shlex.quote(GPUTAPE)} top; echo ended $?")
    screen.wait_for("no GPU figures", "ended 1")


def process_rows(text):
    return [line.split() for line in text.split("Command")[1].splitlines() if "gputape-sim" in line]


def test_processes_are_described_sorted_and_filtered(machine, terminal):
    machine.script(gpus=[{"count": 2}])
    small = machine.spawn(*JOB, "hold=1000", "busy=0.7", "sleep=100")
    large = machine.spawn(*JOB, "gpu=1", "hold=9000", "busy=0.2", "sleep=100")
    own = psutil.Process().username()
    screen = terminal()
    screen.run(GPUTAPE, "top")
    text = screen.wait_for(" 70%  1,000    0%", " 20%  9,000    0%", "CPU ", "RAM ")
    first, _ = process_rows(text)
    assert first[:6] == ["0", str(small.pid), own, "70%", "1,000", "0%"]
    assert re.fullmatch(r"\d+M \d+s gputape-sim job hold=1000.*", " ".join(first[6:]))
    assert f"/{psutil.virtual_memory().total / 2**30:.0f} GiB" in text
    for keys, title, pids in [
        (["s", "s"], "by memory", [large.pid, small.pid]),
        (["r"], "reversed", [small.pid, large.pid]),
        (["u"], f"Processes of {own}: 2", [small.pid, large.pid]),
    ]:
        screen.press(*keys)
        assert [int(row[1]) for row in process_rows(screen.wait_for(title))] == pids
    screen.press("h")
    screen.wait_for("show its Python stack")
    screen.press("q")
    screen.wait_for("q quit")
    screen.press("q")
    screen.run(GPUTAPE, "top", "--user", "somebody")
    assert "gputape-sim" not in screen.wait_for("Processes of somebody: 0", "GiB")


def test_a_key_shows_the_stack_of_ones_own_process_only(machine, terminal):
    script = machine.folder / "job.py"
    script.write_text(
        "import time\ndef resting():\n    print(flush=True); time.sleep(99)\nresting()"
    )
    job = machine.spawn(sys.executable, script)
    job.stdout.readline()
    holders = [
        {"pid": pid, "timeline": [{"memory_mib": mib}]}
        for pid, mib in [(job.pid, 9), (4_000_000, 1)]
    ]
    machine.script(gpus=[{"neighbours": holders}])
    screen = terminal()
    screen.run(GPUTAPE, "top")
    screen.wait_for("job.py")
    screen.press("Enter")
    screen.wait_for(f"Process {job.pid}", "resting (", "job.py:3), in sleep")
    screen.press("x", "Down", "Down", "Enter")
    screen.wait_for("Process 4000000", "Only the stack of one of your own")


def test_current_warnings_stand_below_the_header(machine, terminal):
    gpus = [{"neighbours": [{"pid": os.getpid(), "timeline": [{"memory_mib": 80_500}]}]}]
    machine.script(gpus=gpus, faults=[{"kind": "throttle", "reasons": ["sw_thermal"]}])
    machine.call(BUILD / "bench/history/make-history", "history", "1", "5000", check=True)
    screen = terminal()
    screen.run(GPUTAPE, "top", "history")
    assert "idle" not in screen.wait_for("Heat slows GPU 0", "Under 2% of the memory is free")
    screen.press("End")
    screen.wait_for(f"Process {os.getpid()} of", "has been idle for 1 h", " idle 80,500")
