"""A disk that is full, stalled or forbidden."""

import resource

import pytest
from machine import until
from recorded_job import troubles
from tape_reader import read_tape


def moved_to(warning):
    assert warning.endswith(" instead")
    return warning.split()[-2]


def test_on_a_full_disk_the_whole_tape_moves_with_one_warning(machine, start, host_switch):
    job = start(tape="small/run.tape")
    job.hold(900)
    until(job.so_far)
    host_switch("disk-full").on(machine.folder / "small")
    job.hold(77)
    job.end()
    (warning,) = job.warnings
    assert "No space left on device" in warning
    summary = job.summary(moved_to(warning))
    job.assert_true_peak(summary)
    job.assert_true_energy(summary["gpus"][0])
    assert 77 in dict(read_tape(job.tape).series[1, "job_memory_mib"]).values()


def test_with_every_disk_full_for_a_while_nothing_is_lost(machine, start, host_switch):
    job = start()
    until(job.so_far)
    host_switch("disk-full").on("/")
    job.hold(900)
    job.mark_steps(3)
    assert job.so_far() is None
    job.hold(77)
    host_switch("disk-full").off()
    summary = job.finish()
    (warning,) = job.warnings
    assert "No space left on device; the job goes on" in warning
    job.assert_true_peak(summary)
    assert (summary["steps"]["count"], troubles(summary)) == (3, [])
    assert list((machine.folder / "tmp").iterdir()) == []


def test_a_tape_that_finds_room_only_at_the_end_says_where(machine, start, host_switch):
    host_switch("disk-full").on("/")
    job = start(tape="small/run.tape")
    job.hold(900)
    assert job.so_far() is None
    host_switch("disk-full").on(machine.folder / "small")
    job.end()
    job.assert_true_peak(job.summary(moved_to(job.warnings[-1])))


def test_a_limit_on_file_size_kills_neither_job_nor_recorder(machine, launch):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    job = launch(
        preexec_fn=small_files, first="import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
    )
    job.mark_steps(3)
    job.end()
    assert job.was_warned("File too large; the job goes on")
    assert job.was_warned("steps and spans are not recorded")
    assert list((machine.folder / "tmp").iterdir()) == []


def test_a_disk_that_stalls_for_a_while_delays_no_reading(start, host_switch):
    job = start()
    host_switch("disk-stalled").on("/")
    assert job.so_far() is None
    job.hold(900)
    job.hold(77)
    host_switch("disk-stalled").off()
    summary = job.finish()
    job.assert_true_peak(summary)
    assert (troubles(summary), job.warnings) == ([], [])


def test_a_disk_stalled_at_the_end_holds_up_no_exit_and_gets_the_tape_later(start, host_switch):
    host_switch("disk-stalled").on("/")
    job = start()
    job.hold(900)
    job.end()
    assert job.was_warned("try `gputape report` later")
    host_switch("disk-stalled").off()
    job.assert_true_peak(job.summary())


@pytest.mark.parametrize("place", ["/proc/nowhere/a.tape", "scenario.json", "/dev/null"])
def test_an_unusable_place_falls_back_with_one_warning(machine, start, place):
    before = (machine.folder / "scenario.json").read_text()
    job = start(tape=place)
    job.hold(100)
    job.end()
    (warning,) = job.warnings
    assert moved_to(warning).startswith(str(machine.folder / "tmp"))
    job.assert_true_peak(job.summary(moved_to(warning)))
    assert (machine.folder / "scenario.json").read_text() == before


def test_an_older_tape_is_kept_and_its_new_name_is_told(machine, start):
    for mib, told in [(1, None), (2, "run.1.tape"), (3, "run.2.tape")]:
        job = start()
        job.hold(mib)
        job.finish()
        assert job.warnings == ([f"gputape: the older run.tape is kept as {told}"] if told else [])
    kept = [machine.report(name)["total"] for name in ("run.1.tape", "run.2.tape", "run.tape")]
    assert [total["job_memory_peak_mib"] for total in kept] == [1, 2, 3]


def test_two_jobs_with_one_name_for_their_tapes_each_report_their_own(machine, start, way):
    first = start()
    first.hold(111)
    until(first.so_far)
    start().finish()
    first.end()
    first.assert_true_peak(first.summary("run.1.tape"))
    assert (first.stderr if way == "run" else first.own_view["path"]).strip().endswith("run.1.tape")


def test_nothing_needs_dev_shm(machine, start, namespaces):
    bare_dev = "mkdir dev; touch dev/null; mount --bind /dev/null dev/null; mount --rbind dev /dev"
    job = start(launcher=["unshare", "-Urm", "sh", "-ec", bare_dev + '; exec "$@"', "sh"])
    assert job.do("os.listdir('/dev')") == ["null"]
    job.hold(100)
    job.mark_steps(3)
    summary = job.finish()
    job.assert_true_peak(summary)
    assert (summary["steps"]["count"], job.warnings) == (3, [])
