"""The served page says when it is waiting, paused, stale or ended."""

import json
import re
import shutil
import signal
import subprocess

import psutil
import pytest
from browser import chart, drag, view_of
from machine import GPUTAPE, JOB, until
from playwright.sync_api import expect
from recorded_job import recorder_below
from served import Served

expect.set_options(timeout=60_000)

WAITING_JOB = ["sh", "-c", "echo up; read line; exit 3"]


@pytest.fixture
def page(page):
    """Here servers go away, and the browser logs each request that fails."""
    yield page
    page.close()
    page.complaints[:] = [each for each in page.complaints if "Failed to load resource" not in each]


def status(page):
    return page.locator("header").get_by_role("status")


def answer(server, route):
    return json.loads(
        server.get(f"/{route}", headers={"Authorization": f"token {server.token}"})[1]
    )


def expect_to_follow(page):
    expect(status(page)).to_have_text("live")
    before = view_of(page, "power_w")
    until(lambda: view_of(page, "power_w")[1] > before[1])


def test_a_restart_is_named_and_outlasted_with_a_token_file(machine, page):
    first = Served(machine, "serve", "--token-file", "token")
    page.goto(first.url)
    expect(status(page)).to_have_text("live")
    first.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")

    stranger = Served(machine, port=first.port)
    expect(page.get_by_role("alert")).to_contain_text("started again, with another token")
    expect(page.get_by_role("alert")).to_contain_text("--token-file")
    expect(status(page)).to_have_text("stale")
    stranger.stop()

    Served(machine, "serve", "--token-file", "token", port=first.port)
    expect_to_follow(page)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_it_is_stale_while_its_server_is_stopped_and_no_longer(machine, page):
    server = Served(machine)
    page.clock.install()
    page.goto(server.url)
    expect(page.locator(".outcome")).to_contain_text("still recording")
    server.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(status(page)).to_have_text("stale")
    expect(page.locator(".outcome")).to_contain_text("When last heard from")
    page.clock.fast_forward(600_000)
    server.process.send_signal(signal.SIGCONT)
    expect_to_follow(page)


def test_it_is_stale_while_nothing_is_recorded(machine, page):
    server = Served(machine)
    page.goto(server.url)
    expect(status(page)).to_have_text("live")
    (recorder,) = psutil.Process(server.process.pid).children()
    machine.started.append(recorder)
    recorder.suspend()
    expect(page.get_by_role("alert")).to_contain_text("Nothing has been recorded since")
    expect(status(page)).to_have_text("stale")
    recorder.resume()
    expect(status(page)).to_have_text("live")


def test_a_folder_is_shown_by_its_newest_run(machine, page):
    (machine.folder / "runs").mkdir()
    server = Served(machine, "serve", "runs")
    page.goto(server.url)
    expect(page.get_by_text("There is no tape in runs yet")).to_be_visible()
    expect(status(page)).to_have_text("waiting")

    machine.gputape("run", "-o", "runs/old.tape", *JOB, "hold=100", "sleep=0.3", "exit=1")
    expect(page.locator(".outcome")).to_contain_text("Exited with code 1")
    expect(status(page)).to_have_text("ended")

    running = machine.start("-o", "runs/new.tape", *WAITING_JOB)
    expect(page.locator(".outcome")).to_contain_text("Still running")
    expect(page.get_by_text("give `serve --job` one of: old.tape")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("added together")
    expect(page.locator(".card.failure")).to_have_count(0)
    chosen = Served(machine, "serve", "--job", "old.tape", "runs")
    assert answer(chosen, "_report")["outcome"].startswith("Exited with code 1")
    assert not answer(chosen, "_charts")["live"]

    running.communicate("\n")
    expect(page.locator(".outcome")).to_contain_text("Exited with code 3")
    expect(status(page)).to_have_text("ended")

    shutil.rmtree(machine.folder / "runs")
    expect(status(page)).to_have_text("waiting")
    assert (page.locator("h1").inner_text(), page.title()) == ("gputape", "gputape")


def test_of_two_running_jobs_the_later_one_stays_in_view(machine):
    earlier = machine.start("-o", "runs/a.tape", *WAITING_JOB, "earlier")
    later = machine.start("-o", "runs/b.tape", *WAITING_JOB, "later")
    until(lambda: machine.recorded_s("runs/b.tape") > 0)
    server = Served(machine, "serve", "runs")
    later.recorder.suspend()
    reached_s = machine.recorded_s("runs/a.tape")
    until(lambda: machine.recorded_s("runs/a.tape") > reached_s)
    assert answer(server, "_report")["title"].endswith(" later")
    later.recorder.resume()
    later.communicate("\n")
    assert answer(server, "_report")["title"].endswith(" earlier")
    earlier.communicate("\n")


def test_a_rank_that_starts_later_joins_the_run_in_view(machine):
    machine.gputape("run", "-o", "runs/old.tape", "false")
    place = {"WORLD_SIZE": "2", "MASTER_ADDR": "localhost", "MASTER_PORT": "29500"}

    def start(rank):
        before = set(machine.folder.glob("runs/*.tape"))
        machine.start("-o", "runs/", *WAITING_JOB, env={**machine.env, **place, "RANK": rank})
        (tape,) = until(lambda: set(machine.folder.glob("runs/*.tape")) - before)
        until(lambda: machine.recorded_s(tape) > 0)
        return tape.name

    first = start("0")
    servers = [Served(machine, "serve", *job, "runs") for job in ([], ["--job", first])]
    assert all("rank 0's tape" in answer(each, "_report")["outcome"] for each in servers)
    start("1")
    for server in servers:
        outcome = answer(server, "_report")["outcome"]
        assert (outcome.startswith("Still running"), "'s tape" in outcome) == (True, False)


@pytest.mark.parametrize("tab", ["shown", "hidden"])
def test_it_ends_with_its_job_and_gives_the_post_mortem(machine, page, tab):
    server = Served(machine, "run", *WAITING_JOB, stdin=subprocess.PIPE)
    page.goto(server.url)
    expect(page.locator(".outcome")).to_contain_text("Still running")
    expect(status(page)).to_have_text("live")
    if tab == "hidden":
        page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
        # The job ends just as the page is told that it has not, and must ask again.
        page.wait_for_event("response", lambda response: response.url.endswith("_ending"))
    server.process.communicate("\n")
    assert server.process.returncode == 3
    # The next job may have the port at once.
    assert Served(machine, port=server.port).port == server.port

    expect(page.locator(".outcome")).to_contain_text("Exited with code 3")
    expect(status(page)).to_have_text("ended")
    expect(page.get_by_role("alert")).to_be_hidden()
    post_mortem = page.locator(".card.failure")
    assert post_mortem.bounding_box()["y"] < chart(page, "power_w").bounding_box()["y"]
    whole = view_of(page, "power_w")
    page.get_by_role("button", name="Zoom in").click()
    assert view_of(page, "power_w")[0] > whole[0]
    expect(status(page)).to_have_text("ended")


def test_it_says_that_its_figures_are_partial_if_the_recorder_died_before_the_job(machine, page):
    server = Served(machine, "run", *WAITING_JOB, stdin=subprocess.PIPE)
    page.goto(server.url)
    expect(page.locator(".outcome")).to_contain_text("Still running")
    recorder_below(psutil.Process(server.process.pid)).kill()
    server.process.communicate("\n")
    expect(page.get_by_text("The job has ended, and its server")).to_be_visible()
    assert status(page).inner_text() == "stale"
    expect(page.get_by_role("alert")).to_contain_text(re.compile("cut off after .* are partial"))
    expect(page.locator(".outcome")).to_contain_text("or cut off")


def test_a_zoomed_page_is_paused_even_after_a_reload_until_it_is_sent_back(machine, page):
    page.goto(Served(machine).url)
    page.get_by_role("button", name="1 min").click()
    expect_to_follow(page)
    page.get_by_role("button", name="Zoom out").click()
    expect(status(page)).to_have_text("paused")
    drag(page, "power_w", 0.92, 0.98)
    zoomed = view_of(page, "power_w")
    page.reload()
    expect(status(page)).to_have_text("paused")
    assert view_of(page, "power_w") == zoomed
    page.get_by_role("button", name="Back to live").click()
    expect_to_follow(page)
    expect(page.get_by_role("button", name="1 min")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_role("button", name="Back to live")).to_be_hidden()


def test_the_processes_are_those_of_the_view(machine):
    steps = ["hold=1000", "sleep=2", "hold=9000", "sleep=1"]
    machine.call(GPUTAPE, "run", "-o", "run.tape", *JOB, *steps)
    server = Served(machine, "serve", "run.tape")
    whole = answer(server, "_charts")
    (memory,) = next(of["series"] for of in whole["panels"] if of["id"] == "memory_used_mib")
    rise = next(i for i, mib in enumerate(memory["mean"]) if (mib or 0) > 5000)
    before_ms = whole["begins_ms"] + rise * whole["step_ms"] - 500

    def row(charts):
        (cells,) = charts["processes"]["rows"]
        return {of["title"]: cell for of, cell in zip(charts["processes"]["columns"], cells)}

    past = row(answer(server, f"_charts?from={whole['whole'][0]}&to={before_ms}"))
    assert (past["Peak MiB"], past["Until"]) == ("1,000", "past this view")
    assert row(whole)["Peak MiB"] == "9,000"
    assert row(whole)["Until"] != "still there"
