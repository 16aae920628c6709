"""Who had the GPUs: `record`, `usage`, `status` and `idle_holder`."""

import csv
import io
import os
import pwd
import shutil
import time

import lab_week
import pytest
from machine import BUILD, JOB, Machine
from tape_reader import read_tape

USERS = [1, 2, 65534]
OWN = pwd.getpwuid(os.getuid()).pw_name
VIRTUAL_START_S = 1_767_225_600


def make_history(machine, folder, hours, interval_ms):
    command = [BUILD / "bench/history/make-history", folder, str(hours), str(interval_ms)]
    machine.call(*command, check=True)


def by_user(machine, *arguments):
    return {of["user"]: of for of in machine.json("usage", "--json", "-", *arguments)}


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("only root can start the processes of three users")
    machine = Machine(tmp_path_factory.mktemp("week"))
    machine.pids = {
        pwd.getpwuid(uid).pw_name: machine.spawn("sleep", "600", user=uid, cwd="/").pid
        for uid in USERS
    }
    machine.gpus = lab_week.scenario(machine.pids.values(), 2)
    machine.script(gpus=machine.gpus)
    make_history(machine, "history/node1", 168, 10_000)
    machine.clean_up()
    return machine


@pytest.mark.parametrize("since_s", [0, 400_000])
def test_three_users_get_their_true_share_of_a_week(week, since_s):
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(VIRTUAL_START_S + since_s))
    found = by_user(week, "history", "--since", since)
    true, _ = lab_week.truth(week.gpus, since_s)
    assert found.keys() == week.pids.keys()
    for user, pid in week.pids.items():
        for key in ("gpu_hours", "idle_gpu_hours", "energy_j"):
            assert found[user][key] == pytest.approx(true[pid][key], rel=0.02), (user, key)
        assert found[user]["memory_peak_mib"] == true[pid]["memory_peak_mib"]


def test_the_weeks_truth_is_the_simulators_and_its_idle_holders_are_named(week):
    summary = week.report("history/node1")
    assert summary["total"]["energy_j"] == pytest.approx(lab_week.truth(week.gpus)[1], rel=0.001)
    (finding,) = [of for of in summary["findings"] if of["kind"] == "idle_holder"]
    evidence = finding["evidence"]
    assert (finding["severity"], evidence["pid"]) == ("trouble", week.pids[evidence["user"]])
    assert 1800 < evidence["idle_s"] < 60_500
    assert f"of {evidence['user']} (sleep 600)" in finding["message"]


def test_rollups_hold_the_sums_of_their_records(week):
    tape = read_tape(min((week.folder / "history/node1").iterdir()))
    rollups = [of["usage"] for of in tape.rollups if of["level"] == 0]
    records = [of for of in tape.usage if of["time_ms"] <= rollups[-1]["time_ms"]]
    for key in ("held_ms", "idle_ms", "energy_mj"):
        sums = [sum(a[key] for of in all for a in of["accounts"]) for all in (rollups, records)]
        assert sums[0] == sums[1] > 0


def held(pid, *phases, **more):
    keys = ("at_s", "memory_mib", "busy")
    return {"pid": pid, "timeline": [dict(zip(keys, phase)) for phase in phases], **more}


def test_gpus_add_up_and_two_recorders_of_one_count_once(machine):
    for number, hours in [(1, 2), (2, 1)]:
        machine.script(
            gpus=[{"uuid": f"GPU-{number}", "neighbours": [held(os.getpid(), (0, 900, 1))]}]
        )
        make_history(machine, f"all/{number}", hours, 5000)
    make_history(machine, "all/again", 1, 2000)
    shutil.copytree(machine.folder / "all/1", machine.folder / "all/copy")
    machine.gputape("run", "-o", "all/job.tape", "true")
    own = by_user(machine, "all")[OWN]
    assert own["gpu_hours"] == pytest.approx(3, rel=0.002)
    assert own["energy_j"] == pytest.approx(3 * 3600 * 590, rel=0.002)


def test_what_is_not_known_is_not_zero(machine):
    ours, hidden = held(os.getpid(), (0, 3000, 0)), held(4_000_000, (0, 9000, 0.5))
    drawing = held(os.getppid(), (0, 50, 0), kind="graphics")
    gpus = [{"neighbours": [ours, hidden]}, {"neighbours": [drawing]}]
    machine.script(gpus=gpus, process_utilization="none")
    make_history(machine, "history", 1, 5000)
    found = by_user(machine, "history")
    assert {user: round(of["gpu_hours"], 2) for user, of in found.items()} == {
        OWN: 0.25,
        None: 0.75,
    }
    assert [of["idle_gpu_hours"] for of in found.values()] == [None, None]
    assert "idle_holder" not in [of["kind"] for of in machine.report("history")["findings"]]
    assert "(unknown)" in machine.gputape("usage", "history").stdout

    machine.script(gpus=[{"mig": [{"memory_total_mib": 9984}], "neighbours": [ours]}])
    make_history(machine, "mig", 1, 5000)
    assert by_user(machine, "mig")[OWN]["energy_j"] is None


def test_an_idle_holder_computes_on_no_gpu(machine):
    rank, notebook = os.getpid(), os.getppid()
    first = [held(rank, (0, 2000, 0)), held(notebook, (0, 30_000, 0.9), (900, 30_000, 0))]
    machine.script(gpus=[{"neighbours": first}, {"neighbours": [held(rank, (0, 9000, 0.9))]}])
    make_history(machine, "history", 1, 5000)

    def holders(*part):
        findings = machine.report("history", *part)["findings"]
        return [of for of in findings if of["kind"] == "idle_holder"]

    (finding,) = holders()
    assert (finding["gpus"], finding["severity"]) == ([0], "trouble")
    expected = {"pid": notebook, "user": OWN, "memory_mib": 30_000, "idle_s": 2700, "count": 1}
    assert finding["evidence"] == pytest.approx(expected, abs=10)
    assert [of["severity"] for of in holders("--to", "30m")] == ["hint"]
    assert holders("--to", "20m") == holders("--ignore", "idle_holder") == []
    assert by_user(machine, "history", "--to", "10m")[OWN]["gpu_hours"] == pytest.approx(
        1 / 3, rel=0.01
    )
    assert f"{notebook}  {OWN}" in machine.gputape("usage", "history").stdout


def test_record_and_status_keep_each_users_masked_command(machine, holder):
    program = machine.folder / "=\x1b]0;owned\x07"
    program.symlink_to(JOB[0])
    steps = ["hold=4000", "busy=0.6", "repeat=0", "print=--token=hunter2hunter2", "end"]
    process = holder(*steps, program=program)
    (listed,) = machine.json("status", "--json")[0]["processes"]
    assert (listed["user"], listed["command"][:3]) == (OWN, [str(program), "job", "hold=4000"])
    text = machine.gputape("status").stdout
    assert f"{process.pid}  {OWN}" in text and "\\x1b]0;owned" in text and "\x1b" not in text

    machine.gputape("record", "--duration", "2s", "-o", "machine.tape")
    assert b"hunter2" not in (machine.folder / "machine.tape").read_bytes()
    tape = read_tape(machine.folder / "machine.tape")
    assert [of["command"] for of in tape.described] == [listed["command"]]
    assert tape.usage[-1]["processes"][0]["utilization_pct"] == 60
    (row,) = csv.DictReader(
        io.StringIO(machine.gputape("usage", "machine.tape", "--csv", "-").stdout)
    )
    assert (row["user"], row["idle_gpu_hours"], row["memory_peak_mib"]) == (OWN, "0", "4000")
    assert float(row["energy_j"]) / float(row["gpu_hours"]) == pytest.approx(402 * 3600, rel=0.1)


def test_two_records_of_one_instant_are_no_damage(machine):
    assert {machine.gputape("status").stderr for _ in range(20)} == {""}


def test_without_a_history_it_says_how_to_keep_one(machine):
    machine.gputape("run", "true")
    for arguments in ([], ["nowhere"]):
        result = machine.gputape("usage", *arguments)
        assert (result.returncode, "gputape record --keep" in result.stderr) == (1, True)
