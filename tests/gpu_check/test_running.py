"""The hardware check when things go wrong. These jobs need no framework."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest
from machine import BUILD, REPO, SIM, is_gone, until

JOB = f"""
import ctypes, json, sys, time
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
gpu.gputape_sim_hold(0, ctypes.c_double(2600))
gpu.gputape_sim_busy(0, ctypes.c_double(0.5))
time.sleep(1.5)
began = time.time()
time.sleep(4)
ended = time.time()
account = dict(began_unix_s=began, ended_unix_s=ended, busy_s=(ended - began) / 2, reserved_mib=%d)
json.dump(account, open(sys.argv[1], "w"))
"""


@pytest.fixture
def check(pack, machine):
    """The command, which finds the simulator as it would a real driver."""
    smi = machine.folder / "nvidia-smi"
    smi.write_text(f'#!/bin/sh\nexec {sys.executable} {pack}/rehearsal/smi.py "$@"\n')
    smi.chmod(0o755)
    machine.env.update(PATH=f"{machine.folder}:{machine.env['PATH']}", LD_LIBRARY_PATH=str(SIM))
    return [sys.executable, pack / "gpu_check.py", "--out", "out"]


def parts_of(machine):
    return json.loads((machine.folder / "out/results.json").read_text())["parts"]


@pytest.mark.parametrize(("reserved_mib", "differences"), [(2200, 0), (3000, 1)])
def test_it_passes_only_when_the_figures_agree(machine, check, reserved_mib, differences):
    (machine.folder / "job.py").write_text(JOB % reserved_mib)
    result = machine.call(*check, "--only", "agreement", "--job", "job.py")
    assert result.stdout.count("DIFFERS") == differences, result.stdout + result.stderr
    assert result.stdout.count("\nok ") == 6 - differences
    assert result.returncode == differences


def test_without_pytorch_each_part_says_so_and_keeps_what_it_could_measure(machine, check):
    result = machine.call(*check, "--short", "--only", "calls", "healthy")
    assert result.returncode == 3
    parts = parts_of(machine)
    assert all("No module named 'torch'" in part["failure"] for part in parts.values())
    # Whatever gputape asks for again and again must be among the calls.
    polled = (REPO / "src/sources/nvidia/library.hpp").read_text().split("> utilization{")[1]
    once = r"NvLinkState|EventTypes|RegisterEvents|SetCreate|DeviceSupport|SampleAlloc|MaxClock"
    not_here = r"Processes$|Wait$|ThrottleReasons|Mig"
    timed = {name.split()[0] for name in parts["calls"]["figures"]["idle"]}
    for function in set(re.findall(r'"(nvml\w+)"', polled)) - timed:
        assert re.search(f"{once}|{not_here}", function)


@pytest.mark.parametrize(
    ("scenario", "why"),
    [
        ({"init": "no_driver"}, "sees no whole GPU"),
        ({"gpus": [{"neighbours": [{"timeline": [{"memory_mib": 4000}]}]}]}, "is in use"),
        ({"gpus": [{"model": "gb10"}]}, "does not tell"),
    ],
)
def test_it_loads_no_gpu_that_may_be_anothers(machine, check, scenario, why):
    machine.script(**scenario)
    result = machine.call(*check)
    assert (result.returncode, why in result.stdout) == (3, True), result.stdout + result.stderr
    assert not (machine.folder / "out").exists()


def test_it_loads_no_gpu_that_another_has_taken_meanwhile(machine, check):
    (machine.folder / "job.py").write_text(
        f"import os, time; open('{machine.folder}/started', 'w')\n"
        f"while not os.path.exists('{machine.folder}/taken'): time.sleep(0.05)"
    )
    running = machine.spawn(*check, "--job", "job.py", "--only", "agreement", "torch-oom")
    until((machine.folder / "started").exists)
    other = machine.spawn(SIM / "gputape-sim", "job", "hold=4000", "print=held", "sleep=100")
    other.stdout.readline()
    (machine.folder / "taken").touch()
    running.communicate()
    assert "is in use (4000 MiB" in parts_of(machine)["torch-oom"]["failure"]


def test_a_bad_scenario_is_named(machine, check):
    machine.script(gpus=[{"modle": "h100"}])
    result = machine.call(*check, "--simulate", "scenario.json")
    assert result.returncode == 3 and "modle" in result.stdout


def test_earlier_results_are_not_overwritten(machine, check):
    (machine.folder / "out").mkdir()
    (machine.folder / "out/results.json").write_text("precious")
    assert machine.call(*check).returncode == 3
    assert (machine.folder / "out/results.json").read_text() == "precious"


def test_a_term_ends_its_jobs_and_leaves_a_report(machine, check):
    (machine.folder / "job.py").write_text(
        f"import time; open('{machine.folder}/started', 'w'); time.sleep(100)"
    )
    running = machine.spawn(*check, "--job", "job.py")
    until((machine.folder / "started").exists)
    family = psutil.Process(running.pid).children(recursive=True)
    running.send_signal(signal.SIGTERM)
    running.communicate()
    assert running.returncode == 3 and all(map(is_gone, family))
    assert {part["failure"] for part in parts_of(machine).values()} == {"the check was interrupted"}
    assert not list((machine.folder / "tmp").iterdir())


def misbehaving_parts(folder):
    """Runs in a process of its own, since the runner ends all of that process's children."""
    from hardware import runner
    from hardware.output import Output
    from hardware.parts import Part
    from hardware.station import Station

    def crash(station, result):
        result.among("before the crash", 1, [1])
        orphan = subprocess.Popen(["sleep", "100"], start_new_session=True)
        orphan.send_signal(signal.SIGSTOP)
        (folder / "orphan").write_text(str(orphan.pid))
        os.kill(os.getpid(), signal.SIGKILL)

    def flood(station, result):
        station.tape("huge").write_bytes(os.urandom(17 << 20))
        station.tape("small").write_bytes(b"kept")
        station.log("long.log").write_bytes(os.urandom(17 << 20))

    parts = {
        "crash": Part(crash, 0, 0),
        "hang": Part(lambda *_: time.sleep(100), 0, 0),
        "error": Part(lambda *_: {}["key"], 0, 0),
        "long": Part(lambda *_: None, 10_000, 10_000),
        "hurried": Part(lambda station, result: result.figures(short=station.is_short), 10_000, 30),
        "flood": Part(flood, 30, 0),
    }
    for name in ("tapes", "logs", "results"):
        (folder / name).mkdir()
    runner.START_S, runner.LEAST_PATIENCE_S = 0, 1
    output = Output(folder / "out", folder, {}, {"simulated": True, "gpu": "none", "driver": "0"})
    runner.run_parts(Station(BUILD, folder, "0", False, True), parts, time.monotonic() + 60, output)
    sys.exit(output.finish())


def test_a_part_that_crashes_hangs_or_floods_costs_no_other(machine):
    paths = [REPO / "gpu-check", REPO / "tests/support", REPO / "tests/gpu_check"]
    machine.env["PYTHONPATH"] = os.pathsep.join(map(str, paths))
    program = "import pathlib, test_running; test_running.misbehaving_parts(pathlib.Path.cwd())"
    result = machine.call(sys.executable, "-Bc", program)
    assert result.returncode == 3, result.stderr
    parts = parts_of(machine)
    said = {"crash": "code -9", "hang": "was stopped", "error": "KeyError", "long": "--only long"}
    assert all(words in parts[name]["failure"] for name, words in said.items()), parts
    assert parts["crash"]["checks"][0]["passes"] and parts["flood"]["failure"] is None
    assert parts["hurried"]["figures"] == {"short": True}
    assert not psutil.pid_exists(int((machine.folder / "orphan").read_text()))
    assert "Left out, for its size: tapes/huge.tape, the start of long.log" in result.stdout
    assert machine.call("tar", "-xOf", "out/tapes.tar.gz").stdout == "kept"
    assert max(path.stat().st_size for path in (machine.folder / "out").iterdir()) < 1 << 20
