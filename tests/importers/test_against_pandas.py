"""Every real log, as gputape reports it and as pandas alone works it out."""

import io

import pandas
import pytest
import real_logs
from real_logs import LOGS

pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason="../shared/logs is not there")

UTIL, BUSY, USED, FREE = "utilization_pct", "memory_busy_pct", "memory_used_mib", "memory_free_mib"
POWER, HEAT, CLOCK = "power_w", "temperature_c", "sm_clock_mhz"
LEVELS = {USED, FREE, HEAT, CLOCK, "memory_temperature_c", "memory_clock_mhz"}
FIVE = [POWER, HEAT, "memory_temperature_c", UTIL, BUSY]
DMON = ["gpu", POWER, HEAT, UTIL, BUSY, "_enc", "_dec", "memory_clock_mhz", CLOCK]
DCGMI = ["sm_active_pct", "sm_occupancy_pct", "dram_active_pct"]

# From SOURCES.tsv and the files' own headers. A name that begins with _ is no metric of gputape's.
COLUMNS = {
    "a5000-10ms-nounits.csv": ["time", UTIL, "_pstate", HEAT, CLOCK, "_usual", "_mean", POWER],
    "dcgmi-rtx6000-50ms-ts-prefix.log": ["_date", "time", "_entity", "gpu", *DCGMI],
    "dmon-gtx1080-late-header.dmon": DMON,
    "dmon-k520-vgg16-tensorflow.dmon": DMON,
    "dmon-v100-vgg16-mxnet.dmon": DMON,
    "idle-noheader-bare-na.txt": FIVE,
    "llamacpp-4gpu-noheader-nounits.csv": ["time", UTIL, USED],
    "mlperf-unknown-error-50ms.csv": ["time", POWER, HEAT, CLOCK],
    "plato-noheader-5s.csv": ["time", UTIL, BUSY, USED, FREE, HEAT, POWER],
    "slowfast-repeated-header.csv": [UTIL],
    "train-resnet110-noheader.log": FIVE,
}


def table_of(name):
    """With `gpu`, `seconds`, and a column for each metric."""
    lines = (LOGS / name).read_text().splitlines()
    is_dcgmi = name.startswith("dcgmi")
    rows = [
        line for line in lines if ("] GPU " in line if is_dcgmi else line.strip()[:1].isdigit())
    ]
    separator = r"\s+" if is_dcgmi or name.endswith(".dmon") else ","
    cells = pandas.read_csv(
        io.StringIO("\n".join(rows)), sep=separator, names=COLUMNS[name], dtype=str
    )
    table = pandas.DataFrame(index=cells.index)
    for column in cells.columns:
        if column != "time" and not column.startswith("_"):
            table[column] = cells[column].str.extract(r"^ *([\d.]+)", expand=False).astype(float)
    if is_dcgmi:
        table[DCGMI] = (table[DCGMI] * 100).round(1)
        cells["time"] = cells["_date"].str.lstrip("[") + " " + cells["time"].str.rstrip("]")
    if "gpu" not in table:
        table["gpu"] = table.index % (4 if "4gpu" in name else 1)
    if "time" in cells:
        times = pandas.to_datetime(cells["time"])
        table["seconds"] = (times - times[0]).dt.total_seconds()
    else:
        table["seconds"] = table.groupby("gpu").cumcount()
    return table.dropna(axis="columns", how="all")


def integral(rows, metric):
    """Value times seconds, and the seconds. A level holds on; the others look back."""
    steps = rows["seconds"].diff()
    steps = steps.where(steps <= max(5 * steps.median(), 1.25))
    values = rows[metric].shift() if metric in LEVELS else rows[metric]
    return (values * steps).sum(), steps.sum()


def test_no_log_is_left_out():
    present = {path.name for path in LOGS.iterdir()} - {"SOURCES.tsv", "dcgmi-errors-only.log"}
    assert present == set(COLUMNS) == set(real_logs.OPTIONS)


@pytest.mark.parametrize("name", COLUMNS)
def test_the_figures_agree(machine, name):
    table = table_of(name)
    gpus = machine.report(*real_logs.report_arguments(name))["gpus"]
    assert len(gpus) == table["gpu"].nunique()
    for gpu, (_, rows) in zip(gpus, table.groupby("gpu")):
        assert set(gpu["metrics"]) == set(rows.columns) - {"gpu", "seconds"}
        for metric, figures in gpu["metrics"].items():
            values = rows[metric].dropna()
            expected = (len(values), values.min(), values.max())
            assert (figures["count"], figures["min"], figures["max"]) == expected, metric
            total, seconds = integral(rows, metric)
            assert figures["mean"] == pytest.approx(total / seconds, rel=0.005), metric
        energy_j = pytest.approx(integral(rows, POWER)[0], rel=0.005) if POWER in rows else None
        assert gpu["energy_j"] == energy_j


def test_a_log_of_errors_is_refused_in_their_words(machine):
    result = machine.gputape("report", LOGS / "dcgmi-errors-only.log")
    assert result.returncode == 1
    assert "unable to establish a connection" in result.stderr
