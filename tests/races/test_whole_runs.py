"""Recordings that keep every thread busy. `./dev sanitize` runs them under each sanitizer."""

import os
import subprocess

import psutil
import pytest
from machine import BUILD, GPUTAPE, is_gone, python, until
from tape_reader import Tape, read_tape

MARKING_JOB = str(BUILD / "tests/marking-job")
PATIENCE_S = 90

# Ever longer, so that one is noticed however busy the machine is.
PASSING_HANGS = [
    {"kind": "hang", "gpu": 1, "at_s": at_s, "until_s": until_s}
    for at_s, until_s in [(2, 5), (6, 11), (13, 22), (25, 42), (46, 75)]
]


@pytest.fixture
def watched(machine):
    """The recorder has no stderr, so the sanitizers report to files. Any such file fails."""
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        machine.env[name] = f"{os.environ.get(name, '')}:log_path={machine.folder}/sanitizer"
    yield machine
    expect_no_report(machine)


def expect_no_report(machine):
    if reports := [path.read_text() for path in machine.folder.glob("sanitizer.*")]:
        pytest.fail("\n".join(reports), pytrace=False)


def wait_for_tape(machine, condition):
    def holds():
        expect_no_report(machine)
        try:
            return condition(read_tape(machine.folder / "run.tape"))
        except (OSError, ValueError):
            return False

    until(holds, PATIENCE_S)


def events(tape: Tape):
    return {(event["kind"], event["source"]) for event in tape.events}


def steps(tape: Tape):
    return sum(mark["kind"] == "step_end" for batch in tape.marks for mark in batch["marks"])


def finish(machine, process):
    """Ends the job once all of its steps are on the tape, and checks their count."""
    family = psutil.Process(process.pid).children()
    machine.started += family
    print(file=process.stdin, flush=True)
    made = int(process.stdout.readline())
    wait_for_tape(machine, lambda tape: steps(tape) == made)
    _, errors = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0, errors
    until(lambda: all(is_gone(member) for member in family), PATIENCE_S)
    summary = machine.report("run.tape")
    assert (summary["steps"]["count"], summary["steps"]["dropped"]) == (made, 0)
    assert {span["name"] for span in summary["spans"]} == {"training", "evaluation"}
    return summary


@pytest.mark.timeout(300)
def test_a_wrapped_job_whose_driver_stalls(watched):
    faults = [{"kind": "hang", "gpu": 0, "at_s": 1}, *PASSING_HANGS]
    watched.script(gpus=[{"model": "h100", "count": 3}], faults=faults)
    command = [GPUTAPE, "run", "-o", "run.tape", "--interval", "20ms", MARKING_JOB]
    wrapper = watched.spawn(*command, stdin=subprocess.PIPE)
    # One thread is left in the driver for good, and another comes back from it.
    awaited = {("driver_stall", 1), ("driver_stall", 2), ("recovered", 2)}
    wait_for_tape(watched, lambda tape: awaited <= events(tape) and steps(tape) > 0)
    assert finish(watched, wrapper)["gpus"][2]["metrics"]["utilization_pct"]["max"] == 0


@pytest.mark.timeout(300)
def test_partitions_of_an_amd_card_whose_file_blocks(watched):
    root = watched.folder / "tree"
    card, nodes = root / "class/drm/card0/device", root / "class/kfd/kfd/topology/nodes"
    files = {
        card / "uevent": "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:01:00.0",
        card / "hwmon/hwmon0/power1_input": "90000000",
        **{nodes / f"{at}/properties": f"simd_count 1\nlocation_id {256 + at}" for at in range(2)},
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    os.mkfifo(limit := card / "hwmon/hwmon0/power1_cap")
    watched.env["GPUTAPE_SYSFS_ROOT"] = str(root)
    command = [GPUTAPE, "run", "-o", "run.tape", "--interval", "20ms", MARKING_JOB]
    wrapper = watched.spawn(*command, stdin=subprocess.PIPE)

    def count(tape, kind):
        return sum(of == kind for of, _ in events(tape))

    wait_for_tape(watched, lambda tape: count(tape, "driver_stall") == 2)
    # Both threads come back at once, beside the one that took their place.
    with os.fdopen(os.open(limit, os.O_RDWR)):
        limit.unlink()
        wait_for_tape(watched, lambda tape: count(tape, "recovered") == 2)
    vendors = [gpu["vendor"] for gpu in finish(watched, wrapper)["gpus"]]
    assert vendors == ["nvidia", "amd", "amd"]


@pytest.mark.timeout(300)
def test_a_job_that_records_itself(watched):
    job = watched.spawn(MARKING_JOB, "run.tape", stdin=subprocess.PIPE)
    wait_for_tape(watched, lambda tape: steps(tape) > 200 and (1, "power_w") in tape.series)
    assert finish(watched, job)["gpus"][0]["metrics"]["utilization_pct"]["max"] == 0


@pytest.mark.timeout(300)
def test_a_machine_whose_processes_come_and_go(watched):
    visits = [{"at_s": step / 10, "memory_mib": step % 2 * 100} for step in range(2000)]
    holders = [{"pid": pid, "timeline": visits} for pid in (os.getpid(), os.getppid())]
    watched.script(gpus=[{"count": 2, "neighbours": holders}])
    record = watched.spawn(GPUTAPE, "record", "-o", "run.tape", "--interval", "20ms")
    wait_for_tape(watched, lambda tape: len(tape.described) > 10)
    family = psutil.Process(record.pid).children()
    record.terminate()
    assert record.wait(PATIENCE_S) == 0, record.stderr.read()
    until(lambda: all(is_gone(member) for member in family), PATIENCE_S)
    assert watched.json("usage", "run.tape", "--json", "-")[0]["memory_peak_mib"] == 400


# Its workers come and go, so the wrapper keeps opening processes while the GPU starts and stops.
PYTHON_JOB = """
import os, select, threading, time
def in_thread():
    while True: time.sleep(0.01)
def in_worker():
    time.sleep(1.2)
    os._exit(0)
threading.Thread(target=in_thread, daemon=True).start()
while not select.select([0], [], [], 0.3)[0]:
    os.fork() or in_worker()
"""


@pytest.mark.timeout(300)
def test_a_python_job_whose_stacks_are_read(watched):
    timeline = [{"at_s": step / 2, "busy": step % 2, "memory_mib": 100} for step in range(20)]
    watched.script(gpus=[{"neighbours": [{"timeline": timeline}]}])
    command = [GPUTAPE, "run", "-o", "run.tape", "--interval", "20ms", *python(PYTHON_JOB)]
    wrapper = watched.spawn(*command, stdin=subprocess.PIPE)

    def processes_in(tape, function):
        return {
            of["thread"]["pid"] for of in tape.stacks if of["frames"][0]["function"] == function
        }

    wait_for_tape(watched, lambda tape: len(processes_in(tape, "in_worker")) >= 4)
    family = psutil.Process(wrapper.pid).children()
    watched.started += family
    _, errors = wrapper.communicate("\n", timeout=PATIENCE_S)
    assert wrapper.returncode == 0, errors
    until(lambda: all(is_gone(member) for member in family), PATIENCE_S)
    assert len(processes_in(read_tape(watched.folder / "run.tape"), "in_thread")) == 1
