"""GPUs that are easily mistaken for others, or lack what most have."""

import json

import pytest
from machine import JOB, until
from recorded_job import peak

MIG = [{"model": "a100", "mig": [{"memory_total_mib": 9856}] * 2}]


def identities(summary):
    return [(gpu["index"], gpu["cuda_index"], gpu["uuid"]) for gpu in summary["gpus"]]


@pytest.mark.parametrize("named_by", ["index", "uuid"])
def test_the_jobs_first_device_is_recorded_as_the_gpu_that_it_is(machine, start, named_by):
    machine.script(gpus=[{"model": "h100", "count": 4}])
    truth = machine.truth()[2]
    machine.env["CUDA_VISIBLE_DEVICES"] = str(truth[named_by])
    job = start()
    job.do("hold(640, 2)")
    job.await_reading("job_memory_mib", 640)
    summary = job.finish()
    assert identities(summary) == [(2, 0, truth["uuid"])]
    job.assert_true_peak(summary)


def test_the_one_gpu_that_a_scheduler_grants_is_not_taken_for_index_0(machine, start):
    withheld = [{"kind": "error", "code": 4, "gpu": gpu} for gpu in range(8) if gpu != 6]
    machine.script(gpus=[{"model": "h100", "count": 8}], faults=withheld)
    machine.env |= {"CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_GPUS": "0"}
    job = start()
    job.do("hold(640, 6)")
    job.await_reading("job_memory_mib", 640)
    summary = job.finish()
    assert identities(summary) == [(6, 0, machine.truth()[6]["uuid"])]
    job.assert_true_peak(summary)
    assert job.warnings == []


def test_a_gpu_that_is_named_by_uuid_is_recorded_from_when_it_opens(machine, launch, switch):
    slow = switch.fault("hang", gpu=1, call="HandleByIndex")
    machine.script(gpus=[{"model": "h100", "count": 3}], faults=[slow])
    uuids = [gpu["uuid"] for gpu in machine.truth()]
    machine.env["CUDA_VISIBLE_DEVICES"] = f"{uuids[1]},{uuids[0]}"
    switch.on()
    job = launch()
    job.await_event("warning")
    switch.off()
    job.do("hold(640, 1)")
    job.await_reading("job_memory_mib", 640)
    summary = job.finish()
    assert sorted(identities(summary)) == [(0, 1, uuids[0]), (1, 0, uuids[1])]
    assert summary["total"]["job_memory_peak_mib"] == 640
    assert job.was_warned("GPU 1 cannot be opened yet")
    assert "names no GPU" not in job.report_text()
    assert "GPU 1 was slow to start, so its figures lack the first" in job.report_text()


def test_gpus_awaits_a_uuid_only_while_a_gpu_has_not_opened(machine, switch):
    machine.script(gpus=[{"count": 2}], faults=[switch.fault("hang", gpu=1, call="HandleByIndex")])
    uuid = machine.truth()[1]["uuid"]
    switch.on()
    wrapper = machine.start(
        "--gpus", f"{uuid},GPU-none", "--json", "s.json", "sh", "-c", "echo; cat"
    )
    assert "GPU 1 cannot be opened yet" in wrapper.stderr.readline()
    switch.off()
    assert '"GPU-none" names no GPU here' in wrapper.stderr.readline()
    wrapper.communicate("")
    assert identities(json.loads((machine.folder / "s.json").read_text())) == [(1, 1, uuid)]


def test_an_unknown_uuid_is_warned_of_once_and_the_job_runs(machine, launch):
    machine.env["CUDA_VISIBLE_DEVICES"] = "MIG-nonesuch"
    job = launch()
    job.await_event("warning")
    assert job.finish()["gpus"] == []
    assert job.stderr.count("MIG-nonesuch") == 1


def test_a_mig_instance_named_by_uuid_has_memory_but_no_false_idleness(machine, start):
    machine.script(gpus=MIG)
    machine.env["CUDA_VISIBLE_DEVICES"] = machine.json("status", "--json")[1]["uuid"]
    job = start()
    worker = [*JOB, "gpu=0:1", "hold=512", "busy=1", "sleep=100"]
    job.do(f"import subprocess; worker = subprocess.Popen({worker})")
    job.await_reading("job_memory_mib", 512)
    job.do("worker.kill(); worker.wait()")
    summary = job.finish()
    (gpu,) = summary["gpus"]
    assert gpu["mig_index"] == 1
    job.assert_true_peak(summary)
    assert gpu["metrics"]["memory_total_mib"]["max"] == 9856
    assert gpu["missing"]["utilization_pct"] == "not supported"
    assert summary["findings"] == []
    assert "Utilization unknown (not supported)" in job.report_text()


def test_a_refused_query_is_told_from_an_unsupported_one(machine, start):
    machine.script(gpus=MIG, faults=[{"kind": "error", "code": 4, "call": "MemoryInfo"}])
    for gpu in start().finish()["gpus"]:
        assert gpu["missing"]["memory_used_mib"] == "no permission"
        assert gpu["missing"]["utilization_pct"] == "not supported"


def test_unified_memory_has_a_job_peak_but_no_device_figure(machine, start):
    machine.script(gpus=[{"model": "gb10"}])
    job = start()
    job.hold(900)
    summary = job.finish()
    assert peak(summary) == (900, "process")
    assert summary["gpus"][0]["missing"]["memory_used_mib"] == "not supported"


def test_a_card_without_nvlink_does_not_read_zero(machine, start):
    machine.script(gpus=[{"model": "h100", "nvlink": False}])
    job = start()
    job.do("busy(1)")
    until(lambda: job.reading("pcie_rx_mib_per_s"))
    (gpu,) = job.finish()["gpus"]
    assert gpu["missing"]["nvlink_rx_mib_per_s"] == "not supported"
    assert gpu["metrics"]["pcie_rx_mib_per_s"]["max"] > 0
