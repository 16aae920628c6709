"""Lays out the files of real AMD cards, from ../shared/sysfs, as the kernel does."""

import os
import shutil

import pytest
from machine import REPO

CAPTURES = REPO.parent / "shared/sysfs/amd"
needs_captures = pytest.mark.skipif(not CAPTURES.is_dir(), reason="needs ../shared/sysfs")


def properties_of(node):
    return dict(line.split() for line in (node / "properties").read_text().splitlines())


def address_of(properties):
    location = int(properties["location_id"])
    return f"{int(properties['domain']):04x}:{location >> 8:02x}:{location >> 3 & 31:02x}.0"


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def add_card(root, capture, address=None, minor=128):
    """Gives the card's folder."""
    (source,) = (CAPTURES / capture).glob("card*/device")
    uevent = (source / "uevent").read_text()
    own = uevent.split("PCI_SLOT_NAME=")[1].split()[0]
    device = root / "devices/pci0000:00" / (address or own)
    shutil.copytree(source, device, copy_function=shutil.copyfile)
    for folder in (device, *(path for path in device.rglob("*") if path.is_dir())):
        folder.chmod(0o755)
    (device / "uevent").write_text(uevent.replace(own, device.name))
    for name in (f"card{minor - 128}", f"renderD{minor}"):
        link(device / "drm" / name / "device", device)
        link(root / "class/drm" / name, device / "drm" / name)
    link(root / "bus/pci/drivers/amdgpu" / device.name, device)
    (root / "module/amdgpu").mkdir(parents=True, exist_ok=True)
    (root / "module/amdgpu/initstate").write_text("live\n")
    (root / "class/kfd/kfd/proc").mkdir(parents=True, exist_ok=True)
    return device


def add_node(root, number, properties, gpu_id):
    node = root / f"class/kfd/kfd/topology/nodes/{number}"
    (node / "io_links").mkdir(parents=True)
    (node / "properties").write_text("".join(f"{key} {of}\n" for key, of in properties.items()))
    (node / "gpu_id").write_text(f"{gpu_id}\n")
    (node / "name").write_text("ip discovery\n")


def one_card(root, capture):
    """With its own topology if that was captured, and else with Phoenix's, moved to its address."""
    device = add_card(root, capture)
    has_own = (CAPTURES / capture / "kfd").exists()
    nodes = CAPTURES / (capture if has_own else "phoenix") / "kfd/topology/nodes"
    add_node(root, 0, properties_of(nodes / "0"), 0)
    location = {"location_id": int(device.name.split(":")[1], 16) << 8}
    add_node(root, 1, properties_of(nodes / "1") | location, 4242)
    return device


def whole_machine(root, topology):
    """A Radeon's files stand in for each card's. Gives the GPU nodes' properties in order."""
    gpus = []
    for node in sorted((CAPTURES / topology / "nodes").iterdir(), key=lambda of: int(of.name)):
        properties = properties_of(node)
        is_gpu = properties["simd_count"] != "0"
        add_node(root, node.name, properties, is_gpu * (1000 + int(node.name)))
        if is_gpu and address_of(properties) not in map(address_of, gpus):
            add_card(root, "rx6900xt", address_of(properties), int(properties["drm_render_minor"]))
        gpus += [properties] * is_gpu
    return gpus
