import subprocess

import pytest
from machine import REPO
from pytest import approx
from served import free_port

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]


@pytest.fixture
def llama_server():
    made = subprocess.run([REPO / "scripts/conda-env", "llama", "llama.cpp=*=cpu*"], stdout=-1)
    if made.returncode != 0:
        pytest.skip("llama.cpp comes from conda-forge, which needs micromamba")
    return made.stdout.decode().strip() + "/bin/llama-server"


def test_a_real_server_has_the_joules_a_token_that_the_simulator_spent(trainings, llama_server):
    trainings.machine.script(gpus=[{}])
    port = str(free_port())
    command = [trainings.python, "-m", "llama_server", llama_server, port]
    summary = trainings.recorded(*command, options=["--scrape", f"127.0.0.1:{port}"])
    (truth,), served = trainings.machine.truth(), trainings.saved()
    tokens, serving = summary["counts"]["tokens"], summary["serving"]
    assert tokens["total"] == served == 550 and summary["counts"]["prompt_tokens"]["total"] > 0
    print(f"{tokens['energy_j_each']} J a token, of a true {truth['energy_j'] / served}")
    assert tokens["energy_j_each"] == approx(truth["energy_j"] / served, rel=0.02)
    assert serving["server"] == "llamacpp" and summary["findings"] == []
    # The simulated H100 draws 590 W at work.
    idle_pct = 100 * (1 - 590 * truth["busy_s"] / truth["energy_j"])
    assert serving["idle_energy_pct"] == approx(idle_pct, abs=5)
