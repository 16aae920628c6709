"""An output replaces an earlier one of its kind, and no other file."""

import shutil

import h5py
import pandas as pd
import pytest
from machine import REPO, python
from matplotlib.figure import Figure

TAPE = str(REPO / "tests/golden/complete.tape")
LOG = "timestamp, index, memory.used [MiB]\n2026/01/05 09:30:00.000, 0, 10 MiB\n"
LAYOUT = ["export", TAPE, "--layout"]
WRITERS = {
    "a.json": ["report", TAPE, "--json"],
    "a.csv": ["report", TAPE, "--csv"],
    "a.html": ["report", TAPE, "--html"],
    **{f"a.{end}": ["report", TAPE, "--plot"] for end in ("png", "jpg", "svg", "pdf")},
    "check.json": ["check", TAPE, "--max", "duration_s=1h", "--json"],
    "compare.json": ["compare", TAPE, TAPE, "--json"],
    "doctor.json": ["doctor", "--json"],
    **{f"b.{end}": ["export", TAPE, "-o"] for end in ("csv", "jsonl", "parquet", "h5")},
    "b.trace.json": ["export", TAPE, "-o"],
    "c.csv": [*LAYOUT, "memory-log", "-o"],
    "c.h5": [*LAYOUT, "nv-gpu-stat", "-o"],
}


def write_users_own(path):
    """In the format that its name promises."""
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["weights"] = [1.0]
    elif path.suffix == ".parquet":
        pd.DataFrame({"label": [1]}).to_parquet(path)
    elif path.suffix in (".png", ".jpg", ".svg", ".pdf"):
        Figure().savefig(path)
    else:
        beginnings = {
            ".json": b'{"version": 1, "traceEvents": []}',
            ".jsonl": b'{"time": 1, "loss": 2}',
            ".csv": LOG.encode(),
            ".html": b"<!doctype html><title>Notes</title>",
        }
        path.write_bytes(beginnings[path.suffix])


@pytest.mark.parametrize("name", WRITERS)
def test_a_users_file_is_kept_and_an_earlier_output_replaced(machine, name):
    path = machine.folder / name
    write_users_own(path)
    own = path.read_bytes()
    refused = machine.gputape(*WRITERS[name], name)
    assert (refused.returncode, path.read_bytes()) == (2, own)
    assert f"would overwrite {name}, which is not what gputape writes" in refused.stderr

    path.write_bytes(b"")
    assert machine.gputape(*WRITERS[name], name).returncode == 0
    # The check comes before the inputs are read, so a second drawing can be spared.
    is_slow = path.suffix in (".jpg", ".svg", ".pdf")
    again = machine.gputape(*WRITERS[name], name, *(["absent.tape"] if is_slow else []))
    assert again.returncode == (1 if is_slow else 0), again.stderr


def test_an_option_that_was_taken_for_a_switch_is_explained(machine):
    (machine.folder / "gputape-runs").mkdir()
    shutil.copy(TAPE, machine.folder / "gputape-runs")
    (machine.folder / "gpu.csv").write_text(LOG)
    (machine.folder / "train.sh").write_text("#!/bin/sh\n")
    said = machine.gputape("report", "--csv", "gpu.csv").stderr
    assert "To read it, put the file to write first: --csv FILE gpu.csv" in said
    said = machine.gputape("export", "-o", "gpu.csv").stderr
    assert "-o FILE gpu.csv" in said
    said = machine.gputape("run", "--html", "./train.sh", "config.yaml").stderr
    assert "To run it, put the file to write first: --html FILE ./train.sh" in said
    assert (machine.folder / "gpu.csv").read_text() == LOG
    assert (machine.folder / "train.sh").read_text() == "#!/bin/sh\n"


def test_what_the_job_wrote_is_kept(machine):
    job = "echo '{\"loss\": 1}' | tee a.json >max.json; exit 3"
    result = machine.gputape("run", "-q", "--json", "a.json", "--csv_loc", "m.csv", "sh", "-c", job)
    assert (result.returncode, result.stderr.count("would overwrite")) == (3, 2)
    for name in ("a.json", "max.json"):
        assert (machine.folder / name).read_text() == '{"loss": 1}\n'
    assert machine.gputape(*WRITERS["c.csv"], "m.csv").returncode == 2

    (machine.folder / "max.json").unlink()
    for _ in range(2):
        assert machine.gputape("run", "-q", "--csv_loc", "m.csv", "true").stderr == ""


def test_a_tape_replaces_no_other_file(machine):
    (machine.folder / "gpu.csv").write_text(LOG)
    (machine.folder / "other.csv").write_text(LOG)
    results = [
        machine.gputape("run", "-q", "-o", "gpu.csv", "true"),
        machine.gputape("record", "-o", "gpu.csv"),
        machine.gputape("import", "other.csv", "-o", "gpu.csv"),
        machine.call(*python("import gputape; gputape.record('gpu.csv').stop()")),
    ]
    assert all("not a tape" in result.stderr for result in results)
    assert (machine.folder / "gpu.csv").read_text() == LOG
