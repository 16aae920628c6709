"""docs/summary.schema.json against real summaries."""

import json
import re

import jsonschema
import pytest
from machine import BUILD, GPUTAPE, JOB, REPO, SIM, python

SCHEMA = json.loads((REPO / "docs/summary.schema.json").read_text())
SCENARIOS = sorted(path.stem for path in (REPO / "sim/scenarios").glob("*.json"))

MARKED = f"""
import ctypes, sys, time, gputape
ctypes.CDLL("{SIM}/libgputape-simjob.so").gputape_sim_hold(0, ctypes.c_double(4096))
with gputape.span("epoch"):
    for _ in gputape.steps(range(20)): time.sleep(0.05)
    sys.exit(int(sys.argv[1]))
"""


def closed(schema):
    """Readers must allow for new keys and values, but this release has only those it lists."""
    if not isinstance(schema, dict):
        return schema
    strict = {key: closed(value) for key, value in schema.items()}
    if "properties" in schema:
        strict["additionalProperties"] = False
    if "examples" in schema:
        strict["enum"] = [*schema["examples"], None]
    return strict


VALIDATOR = jsonschema.Draft202012Validator(closed(SCHEMA))


def keys_in(schema):
    if not isinstance(schema, dict):
        return set()
    return set(schema.get("properties", ())).union(*map(keys_in, schema.values()))


def test_it_is_a_schema_whose_every_key_is_explained():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    explained = set(re.findall(r"`(\w+)`", (REPO / "docs/reference/summary.md").read_text()))
    assert keys_in(SCHEMA) - explained == set()


def test_every_metric_is_explained(machine):
    gpu = machine.record(*JOB, "hold=100", "sleep=0.3")["gpus"][0]
    page = (REPO / "docs/reference/summary.md").read_text()
    table = re.search(r"<!-- metrics gpu -->(.*?)<!-- end -->", page, re.S)[1]
    assert set(re.findall(r"`(\w+)`", table)) == {*gpu["metrics"], *gpu["missing"]}


def test_it_is_what_the_table_of_figures_gives(machine):
    made = machine.call(BUILD / "tests/make-schema").stdout
    assert json.loads(made) == SCHEMA, "run build/dev/tests/make-schema > docs/summary.schema.json"


def test_every_demo_fits(machine):
    demos = [
        machine.spawn(
            GPUTAPE, "demo", name, "--price", "2", "--carbon", "400", "--json", f"{name}.json"
        )
        for name in SCENARIOS
    ]
    for name, demo in zip(SCENARIOS, demos):
        demo.communicate()
        VALIDATOR.validate(json.loads((machine.folder / f"{name}.json").read_text()))


def test_steps_spans_ranks_and_a_failure_fit(machine):
    for rank in "01":
        machine.env.update(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="3", MASTER_PORT="29500")
        machine.spawn(GPUTAPE, "run", "-o", "runs/", *python(MARKED), rank)
    for process in machine.started:
        process.wait()
    summary = machine.report("runs")
    assert summary["post_mortem"]["last_step"] and summary["run"]["missing"] and summary["spans"]
    VALIDATOR.validate(summary)
    VALIDATOR.validate(machine.report("runs", "--span", "epoch"))


def test_a_log_a_cut_tape_and_no_driver_fit(machine):
    (machine.folder / "gpu.csv").write_text("utilization.gpu [%]\n10 %\n20 %\n")
    VALIDATOR.validate(machine.report("gpu.csv", "--interval", "1s", "--gpu-count", "1"))
    VALIDATOR.validate(machine.report(REPO / "tests/golden/cut-off.tape"))
    machine.env["GPUTAPE_NVML_LIBRARY"] = "/nonesuch"
    VALIDATOR.validate(machine.record("true"))


def test_a_wrong_summary_does_not_fit(machine):
    summary = machine.record(*JOB, "hold=100", "sleep=0.3")
    VALIDATOR.validate(summary)
    summary["gpus"][0]["metrics"]["power_w"]["mean"] = "70"
    with pytest.raises(jsonschema.ValidationError):
        VALIDATOR.validate(summary)
