"""gputape beside AMD's own rocm-smi, with one tree mounted over /sys for both."""

import json
import math
import re
import struct
import subprocess

import pytest
from captured_cards import needs_captures, one_card, whole_machine
from machine import BUILD, JOB, REPO, until
from tape_reader import read_tape

pytestmark = pytest.mark.usefixtures("namespaces")

CARDS = ["rx6900xt", "rx7800xt", "rx9070", "vega56", "phoenix", "strixpoint"]
QUERIES = [
    "--showuse",
    "--showpower",
    "--showmaxpower",
    "--showtemp",
    "--showclocks",
    "--showfan",
    "--showbus",
]
KEYS = {
    "GPU use (%)": "utilization_pct",
    "GPU Memory Read/Write Activity (%)": "memory_busy_pct",
    "Average Graphics Package Power (W)": "power_w",
    "Current Socket Graphics Package Power (W)": "power_w",
    "Max Graphics Package Power (W)": "power_limit_w",
    "Temperature (Sensor junction) (C)": "temperature_c",
    "Temperature (Sensor edge) (C)": "temperature_c",
    "Temperature (Sensor memory) (C)": "memory_temperature_c",
    "sclk clock speed:": "sm_clock_mhz",
    "mclk clock speed:": "memory_clock_mhz",
    "Fan speed (%)": "fan_pct",
}


@pytest.fixture(scope="module")
def rocm_smi():
    command = [REPO / "scripts/conda-env", "rocm-smi-7", "rocm-smi=7.0.2"]
    made = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if made.returncode != 0:
        pytest.skip("needs micromamba, and conda-forge's rocm-smi")
    return made.stdout.strip() + "/bin/rocm-smi"


def on_tree(machine, root, *command):
    mounts = 'mount --bind "$0" /sys && mount -t tmpfs none /dev/shm && exec "$@"'
    env = {key: of for key, of in machine.env.items() if key != "GPUTAPE_SYSFS_ROOT"}
    result = machine.call("unshare", "-Urm", "sh", "-c", mounts, root, *command, env=env)
    assert result.returncode == 0, result.stderr
    return result.stdout


def compare(machine, root, rocm_smi, has_memory):
    """Gives gputape's answer, and the names of the figures that both have."""
    # It fails on a card whose memory was not captured.
    memory = ["--showmemuse", "--showmeminfo", "all"] * has_memory
    theirs = json.loads(on_tree(machine, root, rocm_smi, "--json", *QUERIES, *memory))["card0"]
    (ours,) = json.loads(on_tree(machine, root, machine.executable, "status", "--json"))
    expected = {
        name: round(float(re.search(r"[\d.]+", theirs[key])[0]), 2)
        for key, name in KEYS.items()
        if theirs.get(key, "N/A") != "N/A"
    }
    pools = ["VRAM", "GTT"] if ours["power_includes_cpu"] else ["VRAM"]
    for name, words in [("total", "Total"), ("used", "Total Used")] * has_memory:
        size = sum(int(theirs[f"{pool} {words} Memory (B)"]) for pool in pools)
        expected[f"memory_{name}_mib"] = math.ceil(size / 2**20)
    assert {name: ours[name] for name in expected} == expected
    return ours, set(expected)


@needs_captures
@pytest.mark.parametrize("capture", CARDS)
def test_a_captured_card_reads_as_in_rocm_smi(machine, tree, rocm_smi, capture):
    has_memory = (one_card(tree, capture) / "mem_info_vram_used").exists()
    ours, compared = compare(machine, tree, rocm_smi, has_memory)
    assert compared >= {"utilization_pct", "power_w", "temperature_c", "sm_clock_mhz"}
    assert ("memory_used_mib" in compared) == has_memory == (ours["memory_used_mib"] is not None)
    assert ours["power_includes_cpu"] == (capture in ("phoenix", "strixpoint"))
    assert (ours["vendor"], ours["simulated"]) == ("amd", False)


@pytest.mark.parametrize("model", ["mi300x", "rx7800xt"])
def test_the_simulator_reads_as_in_rocm_smi(machine, rocm_smi, model):
    machine.script(gpus=[{"model": model}])
    job = machine.spawn(*JOB, "hold=3000", "busy=0.5", "sleep=100")
    until(lambda: machine.json("status", "--json")[0]["utilization_pct"] == 50)
    # A copy stands still.
    machine.call("cp", "-a", machine.env["GPUTAPE_SYSFS_ROOT"], "still")
    ours, compared = compare(machine, machine.folder / "still", rocm_smi, True)
    assert len(compared) >= 9 and ("fan_pct" in compared) == (model == "rx7800xt")
    pids = on_tree(machine, machine.folder / "still", rocm_smi, "--showpids")
    assert re.search(rf"{job.pid}\s.*\s{3000 << 20}\s", pids)
    assert [(of["pid"], of["memory_mib"]) for of in ours["processes"]] == [(job.pid, 3000)]


# No real table of an Instinct card is to be had. In these, every two bytes hold a number of their
# own, so that a wrong offset gives a wrong figure.
@needs_captures
@pytest.mark.parametrize(
    ("revision", "size"),
    [(1, 96), (2, 104), (3, 120), (4, 288), (5, 360), (6, 1664), (7, 2208), (8, 3872)],
)
def test_a_made_up_table_reads_as_in_rocm_smi(machine, tree, rocm_smi, revision, size):
    device = one_card(tree, "rx6900xt")
    words = [2 + at % 97 for at in range(size // 2 - 2)]
    (device / "gpu_metrics").write_bytes(
        struct.pack(f"<HBB{len(words)}H", size, 1, revision, *words)
    )
    for name in ("gpu_busy_percent", "mem_busy_percent", "hwmon/hwmon5/power1_average"):
        (device / name).unlink()
    shown = on_tree(machine, tree, rocm_smi, "--showmetrics")
    theirs = dict(re.findall(r": (\w+)[^:\n]*: (.*)", shown))
    (ours,) = machine.json("status", "--json")
    power = "current_socket_power" if revision > 3 else "average_socket_power"
    assert [ours["utilization_pct"], ours["memory_busy_pct"], ours["power_w"]] == [
        int(theirs[key]) for key in ("average_gfx_activity", "average_umc_activity", power)
    ]
    read = json.loads(machine.call(BUILD / "tests/metrics-probe", device / "gpu_metrics").stdout)
    assert read["energy_j"] == pytest.approx(int(theirs["energy_accumulator"]) / 2**16)
    if revision >= 6:
        kinds = ["ppt", "prochot", "socket_thm", "vr_thm", "hbm_thm"]
        names = ["accumulation_counter", *(f"{kind}_residency_acc" for kind in kinds)]
        assert read["cycles"] + read["heat"] == [int(theirs[name]) for name in names]
        assert read["dies"] == [
            int(pct)
            for of in re.findall(r"gfx_busy_inst.*: \[(.*)\]", shown)
            for pct in of.split(",")
        ]


@needs_captures
def test_the_indices_are_rocm_smis(machine, tree, rocm_smi):
    whole_machine(tree, "kfd-mi210")
    theirs = json.loads(on_tree(machine, tree, rocm_smi, "--json", "--showbus"))
    machine.record("-o", "run.tape", "true")
    ours = read_tape(machine.folder / "run.tape").devices.values()
    assert {f"card{of['index']}": {"PCI Bus": of["pci_bus_id"].upper()} for of in ours} == theirs
