"""What ./dev shows of long work."""

import os
import pty
import signal
import subprocess

import psutil
from machine import REPO, is_gone, until

WITH_PROGRESS = REPO / "scripts/with-progress"
SLOW = "cat; echo hidden; printf '[1/2] \\033first\\n\\n'; until [ -e go ]; do sleep 0.1; done"


def test_the_last_line_is_shown_meanwhile_and_the_jobs_streams_are_left_alone(machine):
    work = machine.spawn(WITH_PROGRESS, "building", "sh", "-c", SLOW, stdin=subprocess.PIPE)
    until(lambda: (line := work.stderr.readline()).endswith(": [1/2] first\n") and line, 100)
    (machine.folder / "go").touch()
    out, rest = work.communicate()
    assert (work.returncode, out) == (0, "")
    assert "dev: building took" in rest and "hidden" not in rest


def test_a_failure_shows_all_of_the_output_and_keeps_its_code(machine):
    failed = machine.call(WITH_PROGRESS, "building", "sh", "-c", "echo one; echo two >&2; exit 7")
    assert (failed.returncode, failed.stdout) == (7, "")
    assert failed.stderr.endswith("one\ntwo\ndev: building failed\n")


def test_a_terminal_gets_one_line_and_ctrl_c_leaves_nothing_behind(machine):
    screen, terminal = pty.openpty()
    work = machine.spawn(WITH_PROGRESS, "building", "sh", "-c", SLOW, stderr=terminal)
    shown = b""
    while shown.count(b"first") < 2:
        shown += os.read(screen, 1000)
    assert b"\n" not in shown and b"\r\x1b[Kdev: building, " in shown
    family = psutil.Process(work.pid).children(recursive=True)
    os.killpg(work.pid, signal.SIGINT)
    assert work.wait() != 0
    until(lambda: all(map(is_gone, family)))
    assert not list((machine.folder / "tmp").iterdir())
    for descriptor in (screen, terminal):
        os.close(descriptor)
