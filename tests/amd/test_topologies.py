"""Which GPU a job's variables mean, on the captured topologies of three real machines."""

import shutil

import pytest
from captured_cards import address_of, needs_captures, whole_machine
from machine import python
from tape_reader import read_tape

pytestmark = needs_captures


def recorded(machine, **variables):
    """The bus and partition of each of the job's devices, by its numbers."""
    machine.env |= variables
    machine.record("-o", "run.tape", "true")
    devices = sorted(
        read_tape(machine.folder / "run.tape").devices.values(), key=lambda of: of["cuda_index"]
    )
    (machine.folder / "run.tape").unlink()
    assert [of["cuda_index"] for of in devices] == list(range(len(devices)))
    assert len({of["uuid"] for of in devices}) == len(devices)
    return [(of["pci_bus_id"][:7], of.get("mig_index")) for of in devices]


def test_mi210s_are_numbered_by_their_nodes_and_not_by_their_buses(machine, tree):
    whole_machine(tree, "kfd-mi210")
    buses = ["63", "43", "03", "26", "e3", "c3", "83", "a3"]
    assert recorded(machine) == [(f"0000:{bus}", None) for bus in buses]
    assert "device 0 is GPU 3, 1 is GPU 2, 2 is GPU 0," in machine.gputape("status").stdout
    chosen = recorded(machine, ROCR_VISIBLE_DEVICES="4,0,1", HIP_VISIBLE_DEVICES="2,0")
    assert chosen == [("0000:43", None), ("0000:e3", None)]


def test_a_gpu_is_found_by_the_id_that_rocm_gives_it(machine, tree):
    nodes = whole_machine(tree, "kfd-mi210")
    uuid = f"GPU-{int(nodes[3]['unique_id']):016x}"
    assert recorded(machine, ROCR_VISIBLE_DEVICES=uuid) == [("0000:26", None)]
    assert [gpu["uuid"] for gpu in machine.json("status", "--json", "--gpus", uuid[:9])] == [uuid]


@pytest.mark.parametrize(
    ("topology", "count", "last"),
    [("kfd-mi308-cpx", 32, ("0001:c9", 3)), ("kfd-mi300x-cpx", 63, ("0000:e5", 6))],
)
def test_partitions_are_numbered_by_their_nodes(machine, tree, topology, count, last):
    nodes = whole_machine(tree, topology)
    order = recorded(machine)
    assert order == [(address_of(node)[:7], int(node["location_id"]) % 8) for node in nodes]
    assert (len(order), order[-1]) == (count, last)
    assert recorded(machine, CUDA_VISIBLE_DEVICES="9,1") == [order[9], order[1]]


def test_partitions_count_their_cards_power_once(machine, tree):
    whole_machine(tree, "kfd-mi308-cpx")
    assert machine.gputape("record", "-o", "all.tape", "--duration", "1s").returncode == 0
    summary = machine.report("all.tape")
    by_card = {gpu["parent_uuid"]: gpu["energy_j"] for gpu in summary["gpus"]}
    assert (len(summary["gpus"]), len(by_card)) == (32, 8)
    assert summary["total"]["energy_j"] == pytest.approx(sum(by_card.values()), rel=0.2)
    # This table has no figures by partition, and the card's must not pass for theirs.
    assert all("whole card" in gpu["missing"]["utilization_pct"] for gpu in summary["gpus"])


def test_the_one_gpu_that_a_scheduler_grants_is_its_first(machine, tree):
    whole_machine(tree, "kfd-mi210")
    for node in (2, 3, 4, 6, 7, 8, 9):
        # A cgroup makes its reads fail.
        hidden = tree / f"class/kfd/kfd/topology/nodes/{node}/properties"
        hidden.unlink()
        hidden.mkdir()
    assert recorded(machine) == recorded(machine, ROCR_VISIBLE_DEVICES="0") == [("0000:26", None)]
    assert "ROCR_VISIBLE_DEVICES" not in machine.stderr


def test_a_container_has_only_the_gpus_whose_device_files_it_was_given(machine, tree, namespaces):
    whole_machine(tree, "kfd-mi210")
    (dev := machine.folder / "dev/dri").mkdir(parents=True)
    for name in ("dri/renderD129", "dri/renderD130", "null"):
        (dev.parent / name).touch()
    del machine.env["GPUTAPE_SYSFS_ROOT"]
    mounts = 'mount -B tree /sys && mount -B /dev/null dev/null && mount -R dev /dev && exec "$@"'
    summary = machine.record(
        "true", launcher=[shutil.which("unshare"), "-Urm", "sh", "-c", mounts, "-"]
    )
    assert [(gpu["index"], gpu["cuda_index"]) for gpu in summary["gpus"]] == [(0, 1), (2, 0)]


def test_a_rank_finds_its_gpu_by_its_own_variables(machine, tree):
    whole_machine(tree, "kfd-mi210")
    rank = """
import os, gputape
from gputape.frameworks import _devices
os.environ["HIP_VISIBLE_DEVICES"] = "1"
gpus = gputape.latest()
own = gpus[_devices.by_ordinal(gpus, _devices.own_ordinal(5))]
assert (own["vendor"], own["index"]) == ("amd", 1), own
assert _devices.by_ordinal(gpus, 1) is None
"""
    machine.env["ROCR_VISIBLE_DEVICES"] = "0,3"
    assert len(machine.record(*python(rank))["gpus"]) == 2
