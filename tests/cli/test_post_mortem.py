import json
import os
import signal

import pytest
from machine import GPUTAPE, JOB, python, until

NOTEBOOK = {"pid": 4194000, "name": "notebook", "timeline": [{"memory_mib": 30720}]}


def failed_run(machine, *command, launcher=()):
    result = machine.call(*launcher, GPUTAPE, "run", "--json", "summary.json", "--", *command)
    assert result.returncode != 0
    summary = json.loads((machine.folder / "summary.json").read_text())
    return summary["post_mortem"], " ".join(result.stderr.split())


def test_a_job_that_fills_its_gpu_is_told_who_else_was_on_it(machine):
    machine.script(gpus=[{"model": "a100", "neighbours": [NOTEBOOK]}])
    found, text = failed_run(machine, *JOB, "hold=49152", "busy=1", "sleep=2", "hold=61440")
    assert found["cause"] == "gpu_memory"
    (gpu,) = found["gpus"]
    assert (gpu["job_memory_mib"], gpu["memory_used_mib"]) == (49152, 49152 + 30720)
    assert [(other["pid"], other["memory_mib"]) for other in gpu["others"]] == [(4194000, 30720)]
    assert "Other processes held 30,720 MiB" in text


def test_an_xid_is_put_in_plain_words(machine):
    machine.script(gpus=[{}], faults=[{"kind": "xid", "xid": 31, "at_s": 2}])
    found, text = failed_run(machine, *JOB, "hold=1000", "busy=1", "sleep=4", "exit=1")
    assert (found["cause"], found["gpu_errors"][0]["code"]) == ("gpu_fault", 31)
    assert found["gpu_errors"][0]["message"] in text


def test_an_exception_is_placed_by_step_and_span_whose_name_stays_text(machine):
    name = "ep\x1b[2Joch"
    program = f"""
import gputape
for epoch in range(3):
    with gputape.span({name!r}):
        for batch in gputape.steps(range(5)):
            assert (epoch, batch) != (1, 2)
"""
    found, text = failed_run(machine, *python(program))
    assert found["last_step"]["number"] == 8
    assert [(span["name"], span["nth"]) for span in found["spans"]] == [(name, 1)]
    assert "step 8" in text
    assert "\x1b" not in text


def test_a_tape_gets_a_post_mortem_once_it_is_cut_off_and_not_while_it_grows(machine):
    wrapper = machine.start("-o", "run.tape", *JOB, "hold=4096", "print=ready", "sleep=60")
    until(lambda: machine.recorded_s() > 1.5)
    assert machine.report("run.tape")["post_mortem"] is None
    wrapper.recorder.kill()
    os.killpg(wrapper.pid, signal.SIGKILL)
    found = until(lambda: machine.report("run.tape")["post_mortem"])
    assert (found["cause"], found["gpus"][0]["job_memory_mib"]) == ("unknown", 4096)


def test_a_job_that_succeeds_gets_none(machine):
    assert machine.record(*JOB, "hold=80000", "sleep=0.3")["post_mortem"] is None
    assert "Post-mortem" not in machine.stderr


# Lays plain files over each cgroup mount, in a mount namespace of the test's own.
FAKE_CGROUPS = """
set -e
for place in $(awk '/ - cgroup2? / {print $5}' /proc/self/mountinfo); do
  mount --bind "$PWD/cgroup" "$place"
done
exec "$@"
"""


@pytest.mark.parametrize(("kills", "cause"), [(4, "host_memory"), (3, "neither")])
def test_the_oom_killer_is_told_by_its_counter(machine, namespaces, kills, cause):
    group = machine.folder / "cgroup"
    group.mkdir()
    (group / "memory.events").write_text("oom_kill 3\n")
    (group / "memory.max").write_text(f"{2**30}\n")
    launcher = ["unshare", "-Urm", "sh", "-c", FAKE_CGROUPS, "sh"]
    killed = ["sh", "-c", f"echo oom_kill {kills} > cgroup/memory.events; kill -9 $$"]
    found, _ = failed_run(machine, *killed, launcher=launcher)
    assert (found["cause"], found["oom_kills"], found["memory_limit_mib"]) == (
        cause,
        kills - 3,
        1024,
    )
