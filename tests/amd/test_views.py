"""What users read about AMD's GPUs."""

import re

import psutil
import pytest
from browser import chromium, watched_page
from machine import GPUTAPE, JOB, until
from recorded_job import recorder_below
from served import Served
from terminal import Terminal

OF_NVIDIA = re.compile(r"nvidia|nvml|CUDA|nsight|ncclras|Xid", re.IGNORECASE)
BUSY = {"timeline": [{"memory_mib": 5000, "busy": 0.5}]}
ALL_KINDS = [
    {"model": "mi300x", "mig": [{"memory_total_mib": 98000}] * 2, "neighbours": [BUSY]},
    {"model": "rx7800xt", "sleeps": True},
    {"model": "phoenix", "neighbours": [BUSY]},
]


def test_status_and_doctor_say_nothing_of_nvidia(machine):
    machine.script(gpus=ALL_KINDS)
    status, doctor = (machine.gputape(command) for command in ("status", "doctor"))
    for result in (status, doctor):
        said = (result.stdout + result.stderr).replace("CUDA_VISIBLE_DEVICES is not set", "")
        assert result.returncode == 0 and not OF_NVIDIA.search(
            said.replace(str(machine.folder), "")
        )
    assert ", driver amdgpu 6.14.14 " in status.stdout
    assert "on GPU 2 the whole chip's" in " ".join(status.stdout.split())
    assert re.search(r"^1 .* asleep ", status.stdout, re.MULTILINE)
    assert "gpu_busy_percent" in doctor.stdout and "Missing, :" not in doctor.stdout


def test_top_shows_each_kind(machine):
    machine.script(gpus=ALL_KINDS)
    screen = Terminal(machine, columns=100)
    try:
        screen.run(GPUTAPE, "top", "-i", "100ms")
        screen.wait_for("GPU 1 is asleep", "W with CPU", "W card", "5,000")
    finally:
        screen.close()


def test_metrics_count_a_cards_power_once_and_raise_no_alarm_for_sleep(machine):
    machine.script(gpus=ALL_KINDS)
    served = Served(machine)
    served.metrics_text(
        "gputape_gpu_asleep", "gputape_gpu_energy_joules_total", "gputape_gpu_power_includes_cpu"
    )
    assert served.values("gputape_gpu_up") == {"0:0": 1, "0:1": 1, "1": 1, "2": 1}
    assert served.values("gputape_gpu_asleep") == {"1": 1}
    assert served.values("gputape_gpu_power_watts").keys() == {"0:0", "2"}
    assert served.values("gputape_gpu_power_includes_cpu") == {"2": 1}
    assert {of.labels["vendor"] for of in served.samples() if of.name == "gputape_gpu_info"} == {
        "amd"
    }


def test_a_lone_card_that_sleeps_is_up_only_while_it_is_recorded(machine):
    machine.script(gpus=[{"model": "rx7800xt", "sleeps": True}])
    record = machine.spawn(GPUTAPE, "record", "-o", "run.tape")
    until(lambda: machine.recorded_s() > 2)
    served = Served(machine, "serve", "run.tape")
    until(
        lambda: served.values("gputape_gpu_asleep") == served.values("gputape_gpu_up") == {"0": 1}
    )
    recorder_below(psutil.Process(record.pid)).kill()
    until(lambda: served.values("gputape_gpu_up") == {"0": 0})
    assert served.values("gputape_gpu_asleep") == {}


def test_the_page_says_whose_power_it_draws(machine):
    machine.script(gpus=[{"model": "phoenix"}])
    machine.record("--html", "page.html", *JOB, "hold=900", "busy=1", "sleep=1")
    with chromium() as browser:
        page = watched_page(browser.new_context())
        page.goto((machine.folder / "page.html").as_uri())
        page.get_by_text("Power, the whole chip's, with its CPU").wait_for()
        assert page.complaints == []


def test_a_job_on_the_cpu_is_told_to_get_a_rocm_build(machine):
    machine.script(gpus=[{"model": "rx7800xt", "sleeps": True}])
    (finding,) = machine.record("sleep", "11")["findings"]
    assert finding["kind"] == "gpu_unused" and "a ROCm build" in finding["advice"]


@pytest.mark.parametrize(
    ("error", "cause", "advice"),
    [
        (
            "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB.",
            "gpu_memory",
            "HIP_VISIBLE_DEVICES",
        ),
        (
            "Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address 0x7f00.",
            "gpu_fault",
            "AMD_SERIALIZE_KERNEL=3",
        ),
    ],
    ids=["memory", "fault"],
)
def test_rocms_errors_get_rocms_cures(machine, error, cause, advice):
    machine.script(
        gpus=[{"model": "rx7800xt", "neighbours": [{"timeline": [{"memory_mib": 12000}]}]}]
    )
    job = f"{' '.join(JOB)} hold=4000 busy=1 sleep=1; echo '{error}' >&2; exit 1"
    with (machine.folder / "log").open("w") as log:
        machine.gputape("run", "-o", "run.tape", "sh", "-c", job, stderr=log)
    found = machine.report("run.tape")["post_mortem"]
    assert found["cause"] == cause and advice in found["advice"]
