import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from machine import BUILD, REPO


@pytest.fixture(scope="session")
def pack():
    """Where another user can reach its neighbours."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        subprocess.run([REPO / "scripts/pack-gpu-check", BUILD, f"{name}/pack"], check=True)
        yield Path(name, "pack")


@pytest.fixture
def hardware(monkeypatch):
    """Imports a module of the check."""
    monkeypatch.setattr(sys, "path", [str(REPO / "gpu-check"), *sys.path])
    return lambda name: importlib.import_module(f"hardware.{name}")
