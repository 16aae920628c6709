"""Logs with placeholders, sentinels and errors, through `gputape report` and `gputape.load`."""

import json

import pytest
from machine import python

LOAD = "import gputape, json; print(json.dumps(gputape.load('gpu.log').summary()))"


@pytest.fixture(params=["report", "load"])
def read(machine, request):
    def result_for(text):
        (machine.folder / "gpu.log").write_text(text)
        if request.param == "load":
            return machine.call(*python(LOAD))
        return machine.gputape("report", "--json", "-", "gpu.log")

    return result_for


def log(columns, *rows):
    lines = (f"2026/01/05 09:30:{second:02}.000, 0, {row}\n" for second, row in enumerate(rows))
    return f"timestamp, index, {columns}\n" + "".join(lines)


def summary_in(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_placeholder_is_missing_and_the_rest_of_its_row_is_kept(read):
    rows = ["80 %, [N/A], 50 W", "[Not Supported], [N/A], 60 W", "90 %, [N/A], 70 W"]
    text = log("utilization.gpu [%], fan.speed [%], power.draw [W]", *rows)
    (gpu,) = summary_in(read(text))["gpus"]
    assert [gpu["metrics"]["utilization_pct"][key] for key in ("count", "min")] == [2, 80]
    assert gpu["metrics"]["power_w"]["count"] == 3
    assert "fan_pct" in gpu["missing"]


@pytest.mark.parametrize(
    "sentence",
    [
        "No devices were found",
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
    ],
    ids=["no devices", "no driver"],
)
def test_an_error_in_place_of_data_is_given_as_the_reason(read, sentence):
    alone = read(sentence + "\n")
    assert (alone.returncode, alone.stdout) == (1, "")
    assert sentence[:40] in alone.stderr
    summary = summary_in(read(log("power.draw [W]", "50 W", "60 W") + sentence + "\n"))
    assert summary["gpus"][0]["metrics"]["power_w"]["count"] == 2
    assert any(sentence[:40] in event["message"] for event in summary["events"])


def test_dcgms_blank_sentinel_is_not_a_temperature(read):
    rows = (f"2026-01-05 09:30:0{second} GPU 0 41 9223372036854775794\n" for second in range(3))
    (gpu,) = summary_in(read("2026-01-05 09:30:00 #Entity TMPTR MMTMP\n" + "".join(rows)))["gpus"]
    assert gpu["metrics"]["temperature_c"]["mean"] == 41
    assert "memory_temperature_c" in gpu["missing"]


@pytest.mark.parametrize("family", ["clocks_throttle_reasons", "clocks_event_reasons"])
def test_renamed_and_new_columns_are_taken_in_stride(read, family):
    columns = f"{family}.sw_power_cap, {family}_counters.sw_power_cap [us], power.draw [W]"
    (gpu,) = summary_in(read(log(columns, *["Active, 1200 us, 300 W"] * 3)))["gpus"]
    assert gpu["metrics"]["power_throttled_pct"]["mean"] == 100
    assert gpu["metrics"]["power_w"]["mean"] == 300
