"""/metrics, as promtool and a real Prometheus read it."""

import http.client
import json
import re
import subprocess
from urllib.parse import urlencode

import psutil
import pytest
from browser import HOSTILE, SHOWN
from machine import GPUTAPE, JOB, REPO, SIM, Machine, is_gone, python, until
from served import Served, free_port

MIB = 1024 * 1024
STEPPING = f"""
import ctypes, sys, time, gputape
ctypes.CDLL("{SIM}/libgputape-simjob.so").gputape_sim_hold(0, ctypes.c_double(512))
for _ in gputape.steps(range(20)): time.sleep(0.02)
sys.stdin.read()
sys.exit(7)
"""


def loaded(busy, **more):
    timeline = [{"at_s": 0, "memory_mib": 2048, "busy": busy}]
    return {"model": "h100", "neighbours": [{"timeline": timeline}], **more}


class Prometheus:
    def __init__(self, machine, servers):
        targets = [f"127.0.0.1:{server.port}" for server in servers]
        scrape = {"job_name": "gpus", "static_configs": [{"targets": targets}]}
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape]}
        (machine.folder / "prometheus.yml").write_text(json.dumps(settings))
        self.port = free_port()
        machine.spawn(
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=tsdb",
            f"--web.listen-address=127.0.0.1:{self.port}",
            stderr=subprocess.DEVNULL,
        )

    def query(self, expression, label="uuid"):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            client.request("GET", "/api/v1/query?" + urlencode({"query": expression}))
            results = json.load(client.getresponse())["data"]["result"]
        except (ConnectionError, json.JSONDecodeError):
            return {}
        finally:
            client.close()
        return {each["metric"][label]: float(each["value"][1]) for each in results}


@pytest.fixture
def other_machine(tmp_path_factory):
    made = Machine(tmp_path_factory.mktemp("other"))
    yield made
    made.clean_up()


def test_prometheus_gets_the_truth_of_two_servers(machine, other_machine):
    machine.script(gpus=[loaded(0.25, uuid="GPU-a")])
    other_machine.script(gpus=[loaded(0.75, uuid="GPU-b")])
    servers = [Served(machine), Served(other_machine, "serve", "--metric-names", "dcgm")]
    prometheus = Prometheus(machine, servers)
    scraped = "count_over_time(gputape_gpu_energy_joules_total[1m]) >= 10"
    until(lambda: len(prometheus.query(scraped)) == 2, seconds=90)

    watts = {}
    for each in (machine, other_machine):
        truth = json.loads(each.call(JOB[0], "truth").stdout)
        watts[truth["gpus"][0]["uuid"]] = truth["gpus"][0]["energy_j"] / truth["elapsed_s"]
    busy = {"GPU-a": 0.25, "GPU-b": 0.75}
    assert prometheus.query("gputape_gpu_up") == {"GPU-a": 1, "GPU-b": 1}
    assert prometheus.query("gputape_gpu_power_watts") == pytest.approx(watts, rel=0.02)
    assert prometheus.query("gputape_gpu_utilization_ratio") == busy
    assert prometheus.query("gputape_gpu_memory_used_bytes") == dict.fromkeys(busy, 2048 * MIB)
    # A counter is up to two seconds old when it is scraped, which is much of so short a time.
    assert prometheus.query("deriv(gputape_gpu_energy_joules_total[1m])") == pytest.approx(
        watts, rel=0.25
    )
    assert prometheus.query("deriv(gputape_gpu_busy_seconds_total[1m])") == pytest.approx(
        busy, rel=0.25
    )
    assert prometheus.query("DCGM_FI_DEV_GPU_UTIL", "UUID") == {"GPU-b": 75}
    assert prometheus.query("DCGM_FI_DEV_FB_USED", "UUID") == {"GPU-b": 2048}


def test_a_spike_between_two_scrapes_is_in_the_peaks_and_integrals(machine):
    machine.script(gpus=[{"model": "h100", "idle_w": 0.05}])
    server = Served(machine)
    server.metrics_text("gputape_gpu_up")
    machine.call(*JOB, "hold=30000", "busy=1", "sleep=2")
    (truth,) = machine.truth()
    until(
        lambda: (
            server.values("gputape_gpu_energy_joules_total").get("0", 0) > 0.98 * truth["energy_j"]
        )
    )
    until(lambda: server.values("gputape_gpu_utilization_ratio") == {"0": 0})
    assert server.values("gputape_gpu_energy_joules_total")["0"] < 1.02 * truth["energy_j"]
    assert server.values("gputape_gpu_busy_seconds_total")["0"] == pytest.approx(
        truth["busy_s"], rel=0.25
    )
    assert server.values("gputape_gpu_memory_used_bytes") == {"0": 0}
    assert server.values("gputape_gpu_memory_used_peak_bytes") == {"0": 30000 * MIB}
    assert server.values("gputape_gpu_utilization_peak_ratio") == {"0": 1}


def test_a_lost_gpus_gauges_disappear(machine):
    faults = [
        {"gpu": 1, "at_s": 2, "kind": "xid", "xid": 79},
        {"gpu": 1, "at_s": 2, "kind": "lost"},
    ]
    machine.script(gpus=[{"model": "h100", "count": 2}], faults=faults)
    server = Served(machine, "serve", "--metric-names", "dcgm")
    until(lambda: server.values("gputape_gpu_up") == {"0": 1, "1": 0})
    left = {of.name for of in server.samples() if of.labels.get("gpu") == "1"}
    assert {name for name in left if not re.search("_total|TOTAL|_xid|XID", name)} == {
        "gputape_gpu_up",
        "gputape_gpu_info",
    }
    assert "gputape_gpu_memory_total_bytes" not in left
    assert list(server.values("gputape_gpu_power_watts")) == ["0"]


def test_a_recorder_that_was_killed_is_down_and_a_finished_tape_is_not(machine):
    recording = machine.spawn(GPUTAPE, "record", "-o", "cut.tape")
    until(lambda: machine.recorded_s("cut.tape") > 0)
    machine.record("-o", "whole.tape", "true")
    whole, cut = Served(machine, "serve", "whole.tape"), Served(machine, "serve", "cut.tape")
    psutil.Process(recording.pid).children()[0].kill()
    until(lambda: cut.values("gputape_gpu_up") == {"0": 0})
    until(lambda: [of.name for of in whole.samples()] == ["gputape_build_info"])


def test_in_a_folder_each_gpu_goes_by_its_own_tape(machine):
    machine.script(gpus=[{"model": "h100", "count": 2}])
    going = machine.start("-o", "runs/", "--gpus", "1", "sh", "-c", "echo up; read line")
    stepping = machine.start("-o", "runs/", "--gpus", "0", *python("print(flush=True)" + STEPPING))
    server = Served(machine, "serve", "runs")
    until(lambda: server.values("gputape_gpu_up") == {"0": 1, "1": 1})
    until(lambda: server.values("gputape_job_steps_total") == {None: 20})
    stepping.communicate()
    until(lambda: server.values("gputape_gpu_up") == {"1": 1})
    until(lambda: not server.values("gputape_job_steps_per_second"))
    going.recorder.kill()
    until(lambda: server.values("gputape_gpu_up") == {"1": 0})


def test_dcgm_names_have_its_labels_and_units(machine):
    machine.script(gpus=[loaded(0.5, name=HOSTILE)])
    server = Served(machine, "serve", "--metric-names", "dcgm")
    awaited = ["DCGM_FI_PROF_DRAM_ACTIVE", "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"]
    samples = {of.name.removesuffix("_total"): of for of in server.samples(*awaited)}
    dcgm = {name.removeprefix("DCGM_FI_"): of for name, of in samples.items() if "DCGM" in name}
    assert len(dcgm) == 14
    labels = dcgm["DEV_GPU_UTIL"].labels
    assert set(labels) == {
        "gpu",
        "UUID",
        "pci_bus_id",
        "device",
        "modelName",
        "hostname",
        "Hostname",
    }
    assert (labels["device"], labels["modelName"]) == ("nvidia0", SHOWN)
    assert dcgm["DEV_SM_CLOCK"].value * 1e6 == samples["gputape_gpu_sm_clock_hertz"].value
    assert dcgm["PROF_PIPE_TENSOR_ACTIVE"].value == pytest.approx(0.3, abs=0.01)
    joules = samples["gputape_gpu_energy_joules"].value
    assert dcgm["DEV_TOTAL_ENERGY_CONSUMPTION"].value == pytest.approx(1000 * joules)


def test_run_serves_its_job_and_ends_as_it_does(machine):
    server = Served(machine, "run", *python(STEPPING), stdin=subprocess.PIPE)
    until(lambda: server.values("gputape_job_steps_total") == {None: 20})
    assert server.values("gputape_job_step_seconds_total")[None] >= 0.4
    assert 0 < server.values("gputape_job_steps_per_second")[None] <= 50
    text = server.metrics_text("gputape_gpu_job_memory_bytes", "gputape_gpu_energy_joules_total")
    assert "python" not in text
    check = machine.call("promtool", "check", "metrics", input=text)
    assert (check.returncode, check.stderr) == (0, "")
    documented = (REPO / "docs/reference/prometheus.md").read_text()
    for name in re.findall(r"# TYPE gputape_(?:gpu_)?(\w+)", text):
        assert f"{name}`" in documented

    family = psutil.Process(server.process.pid).children()
    server.process.stdin.close()
    assert server.process.wait() == 7
    until(lambda: all(map(is_gone, family)))


def test_a_job_goes_on_without_its_server(machine):
    taken = Served(machine).port
    result = machine.gputape("run", "--listen", str(taken), "sh", "-c", "exit 3")
    assert result.returncode == 3
    assert "already in use" in result.stderr


def test_scrapes_make_no_driver_call(machine):
    server = Served(machine, "serve", "-i", "1h")
    server.metrics_text("gputape_gpu_temperature_celsius")
    calls = machine.truth()[0]["calls"]
    for _ in range(50):
        assert server.get("/metrics")[0] == 200
    assert machine.truth()[0]["calls"] == calls


def test_the_alert_rules_pass_their_tests_and_use_real_names(machine):
    folder = REPO / "examples/prometheus"
    result = machine.call("promtool", "test", "rules", folder / "alerts_test.yml")
    assert result.returncode == 0, result.stdout + result.stderr
    names = set(re.findall(r"gputape_gpu_\w+", (folder / "alerts.yml").read_text()))
    assert Served(machine).metrics_text(*names)


def test_a_hang_shows_in_the_metrics_and_in_top_until_the_job_goes_on(machine, terminal):
    program = """
import os, time
print(flush=True)
while not os.path.exists("go"): time.sleep(0.1)
input()
"""
    job = machine.start("-o", "runs/", "--hang-after", "2s", *python(program))
    server, screen = Served(machine, "serve", "runs"), terminal()
    screen.run(GPUTAPE, "top", "runs")
    until(lambda: server.values("gputape_job_hung") == {None: 1}, seconds=60)
    screen.wait_for("Hang: The job's Python code stood still", "(<string>:4)")
    (machine.folder / "go").touch()
    until(lambda: server.values("gputape_job_hung") == {None: 0}, seconds=60)
    until(lambda: "Hang" not in screen.text())
    job.communicate("\n")
    until(lambda: not server.values("gputape_job_hung"))
