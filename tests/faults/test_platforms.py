"""Machines on which the driver or /proc does not tell whose a process or its load is."""

import json

import pytest
from machine import JOB, REPO, python
from recorded_job import RecordedJob, peak, troubles

OWN_MOUNTS = ["unshare", "-Urm"]


def shipped(name):
    return json.loads((REPO / f"sim/scenarios/{name}.json").read_text())


def estimated_run(job):
    job.do("hold(3000)")
    job.work(100)
    job.do("hold(0)")
    summary = job.finish()
    assert peak(summary) == (3000, "device_delta")
    assert summary["gpus"][0]["job_energy_method"] == "whole_gpu"
    assert "job_utilization_pct" in summary["gpus"][0]["missing"]
    assert "estimate" in job.report_text()


def test_a_sandbox_that_is_listed_as_pid_1_gives_the_estimate(machine, start):
    machine.script(**shipped("gvisor"))
    estimated_run(start())


def test_wsl2_gives_the_estimate_over_the_desktops_memory(machine):
    machine.script(**shipped("wsl2"))
    estimated_run(RecordedJob(machine, "run").await_first_sample())


def test_another_namespaces_proc_gives_the_estimate(machine, start, namespaces):
    estimated_run(start(launcher=["unshare", "-Urpf"]))


def test_empty_memory_overrules_a_busy_first_reading(machine, start, switch):
    machine.script(pids="host", faults=[switch.fault("value", metric="utilization", value=100)])
    switch.on()
    job = start()
    switch.off()
    job.await_reading("utilization_pct", 0)
    estimated_run(job)


def test_in_a_sandbox_that_held_memory_before_the_jobs_is_unknown(machine, start):
    earlier = {"pid": 1, "timeline": [{"memory_mib": 8000}]}
    machine.script(pids="sandbox", gpus=[{"neighbours": [earlier]}])
    job = start()
    job.do("hold(3000)")
    job.await_reading("memory_used_mib", 11000)
    summary = job.finish()
    assert peak(summary) == (None, None)
    assert (summary["gpus"][0]["used_by_job"], summary["gpus"][0]["job_energy_j"]) == (None, None)


@pytest.mark.parametrize(("other_clients", "energy_method"), [(0, "whole_gpu"), (1, None)])
def test_an_mps_server_is_no_user_and_hides_whose_load_it_is(
    machine, start, other_clients, energy_method
):
    scenario = shipped("mps")
    client = {"pid": 1, "kind": "mps", "timeline": [{"memory_mib": 8000}]}
    scenario["gpus"][0]["neighbours"] += [client] * other_clients
    machine.script(**scenario)
    job = start()
    job.hold(3000)
    job.work(100)
    summary = job.finish()
    (gpu,) = summary["gpus"]
    job.assert_true_peak(summary)
    assert gpu["job_energy_method"] == energy_method
    assert "MPS" in gpu["missing"]["job_utilization_pct"]


def test_threads_that_proc_lists_as_children_are_not_processes(machine, namespaces):
    # Each thread shows the whole process's CPU time and memory, so it would count them again.
    program = """
import os, subprocess, threading, time
done = threading.Event()
threads = [threading.Thread(target=done.wait) for _ in range(30)]
for thread in threads: thread.start()
held = b"x" * (100 << 20)
with open("children", "w") as file: file.write(" ".join(str(each.native_id) for each in threads))
children = f"/proc/{os.getpid()}/task/{os.getpid()}/children"
subprocess.run(["mount", "--no-canonicalize", "--bind", "children", children], check=True)
time.sleep(1.3)
done.set()
print(time.process_time(), file=open("cpu_s", "w"))
"""
    (job,) = machine.record(*python(program), launcher=OWN_MOUNTS)["jobs"]
    assert 100 <= job["rss_peak_mib"] < 150
    assert job["cpu_s"] < float((machine.folder / "cpu_s").read_text()) + 0.5


def test_a_read_of_proc_that_blocks_holds_up_only_that_gpu(machine, start, namespaces):
    machine.script(gpus=[{"count": 2}])
    neighbour = machine.spawn(
        "sh", "-c", f"read go; exec {JOB[0]} job hold=500 sleep=100", stdin=-1
    )
    job = start(launcher=OWN_MOUNTS)
    # Opening a pipe blocks until it has a writer.
    block = f"mkfifo pipe && mount --no-canonicalize --bind pipe /proc/{neighbour.pid}/status"
    assert job.do(f"os.system({block!r})") == 0
    print(file=neighbour.stdin, flush=True)
    job.await_event("driver_stall")
    job.hold(800, gpu=1)
    summary = job.finish()
    job.assert_true_peak(summary, 1)
    assert troubles(summary) == ["driver_stall"]
    assert job.was_warned("GPU 0 is not being read: /proc hangs")
