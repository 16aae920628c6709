"""What `gputape serve` lets in, and its bounds."""

import contextlib
import json
import signal
import subprocess
import urllib.request

import psutil
import pytest
from machine import GPUTAPE, is_gone, until
from served import Served


def is_closed(connection):
    try:
        while connection.recv(65536):
            pass
    except ConnectionResetError:
        pass
    return True


def test_only_the_metrics_need_no_token(machine):
    server = Served(machine)
    assert server.url.startswith("http://127.0.0.1:")
    server.metrics_text("gputape_gpu_up")
    wrong = "0" * len(server.token)
    for path in ["/", "/_charts", "/_report", "/other", "/metrics/../_report"]:
        for query in ["", "?token=", f"?token={wrong}", f"?token={server.token[:-1]}"]:
            assert server.get(path + query)[0] == 403
    assert server.get(f"/?token={server.token}")[0] == 200
    assert server.get(f"/other?token={server.token}")[0] == 404
    status, text = server.get("/_charts", headers={"Authorization": f"token {server.token}"})
    assert (status, json.loads(text)["lines"]) == (200, ["GPU 0"])
    assert Served(machine).token != server.token


@pytest.mark.parametrize(
    "query", ["from=9&to=1", "from=-5&to=99999999999999999", "last=0", "last=x"]
)
def test_a_range_that_makes_no_sense_is_kept_within_the_tape(machine, query):
    machine.record("-o", "run.tape", "sleep", "0.2")
    server = Served(machine, "serve", "run.tape")
    data = json.loads(server.get(f"/_charts?token={server.token}&{query}")[1])
    assert data["whole"][0] <= data["range"][0] <= data["range"][1] <= data["whole"][1]


def test_large_requests_are_refused(machine):
    server = Served(machine)
    for request in [
        b"GET /metrics HTTP/1.1\r\nX: " + b"a" * 20_000 + b"\r\n\r\n",
        b"GET /metrics HTTP/1.1\r\nContent-Length: 100\r\n\r\n",
        b"POST /metrics HTTP/1.1\r\nContent-Length: 0\r\n\r\n",
    ]:
        with server.connect() as connection, contextlib.suppress(ConnectionResetError):
            connection.sendall(request)
            assert connection.recv(12)[9:10] in (b"4", b"5")
    server.metrics_text("gputape_gpu_up")


def test_idle_connections_make_room_and_time_out(machine):
    server = Served(machine)
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(server.connect()) for _ in range(200)]
        idle[-1].sendall(b"GET /met")
        server.metrics_text("gputape_gpu_up")
        until(lambda: psutil.Process(server.process.pid).num_fds() < 100, seconds=8)
        assert all(map(is_closed, idle))


def test_clients_that_leave_early_do_no_harm(machine):
    server = Served(machine)
    for _ in range(100):
        with server.connect() as connection:
            connection.sendall(f"GET /_report?token={server.token} HTTP/1.1\r\n\r\n".encode())
    until(lambda: server.get(f"/_report?token={server.token}")[0] == 200)


def test_a_live_report_does_not_doubt_that_it_is_live(machine):
    server = Served(machine)
    until(lambda: "; still recording" in server.get(f"/_report?token={server.token}")[1])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_when_it_ends(machine, number):
    server = Served(machine)
    server.metrics_text("gputape_gpu_up")
    (recorder,) = psutil.Process(server.process.pid).children()
    server.process.send_signal(number)
    assert server.process.wait() == (0 if number == signal.SIGINT else -number)
    until(lambda: is_gone(recorder))
    assert list((machine.folder / "tmp").iterdir()) == []


def test_a_server_that_is_stuck_does_not_keep_its_job_from_ending(machine):
    server = Served(machine, "run", "sh", "-c", "read line; exit 3", stdin=subprocess.PIPE)
    server.metrics_text("gputape_gpu_up")
    family = psutil.Process(server.process.pid).children()
    (stuck,) = [child for child in family if child.name() == "gputape-serve"]
    machine.started.append(stuck)
    stuck.suspend()
    server.process.communicate("\n", timeout=60)
    assert server.process.returncode == 3
    stuck.resume()
    until(lambda: is_gone(stuck))


@pytest.mark.parametrize("is_there", [False, True])
def test_a_token_file_is_filled_once_and_for_its_owner_alone(machine, is_there):
    file = machine.folder / "token"
    if is_there:
        file.touch()
    token = Served(machine, "serve", "--token-file", "token").token
    assert (file.read_text(), file.stat().st_mode & 0o777) == (token + "\n", 0o600)
    assert Served(machine, "serve", "--token-file", "token").token == token


def test_a_token_of_ones_own_works_in_the_address_and_is_warned_of_if_weak(machine):
    file = machine.folder / "token"
    file.write_text("a+b/c&d=\n")
    file.chmod(0o644)
    server = machine.spawn(GPUTAPE, "serve", "--listen", "0", "--token-file", "token")
    told = [server.stderr.readline() for _ in range(3)]
    assert ("chmod 600" in told[0], "could be guessed" in told[1]) == (True, True), told
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(told[2].split()[-1]) as page:
        assert page.status == 200


def test_what_cannot_work_is_refused(machine):
    taken = Served(machine).port
    machine.record("-o", "runs/only.tape", "true")
    (machine.folder / "notes").write_text("two\nlines\n")
    for arguments, code, words in [
        (["--listen", str(taken)], 1, "already in use"),
        (["--listen", "nonsense"], 2, "such as 9488"),
        (["--listen", "0", "absent.tape"], 1, "absent.tape"),
        (["--metric-names", "other"], 2, "gputape or dcgm"),
        (["--listen", "0", "--job", "7", "runs"], 1, 'no job "7" in runs; it holds only.tape'),
        (["--listen", "0", "--job", "7"], 1, "gputape-runs"),
        (["--listen", "0", "--job", "7", "runs/only.tape"], 2, "runs in a folder"),
        (["--listen", "0", "--token-file", "notes"], 1, "notes does not hold a token"),
        (["--listen", "0", "--token-file", "runs"], 1, "Is a directory"),
        (["--listen", "0", "--token-file", "absent/token"], 1, "No such file"),
    ]:
        result = machine.gputape("serve", *arguments)
        assert (result.returncode, words in result.stderr) == (code, True), result.stderr
    assert (machine.folder / "notes").read_text() == "two\nlines\n"
    machine.script(init="no_driver")
    result = machine.gputape("serve", "--listen", "0")
    assert (result.returncode, "no GPU figures" in result.stderr) == (1, True)
