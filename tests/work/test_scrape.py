"""`--scrape` against servers of this test's making, which answer in the real ones' formats."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from machine import JOB, event_kinds, until
from served import free_port


def vllm(tokens, waiting=0):
    return f"""# HELP vllm:generation_tokens_total Number of generation tokens processed.
# TYPE vllm:generation_tokens_total counter
vllm:generation_tokens_total{{engine="0",model_name="a}} 9 \\"b"}} {tokens:e}
vllm:generation_tokens_total{{engine="1",model_name="c"}} {tokens}.0
vllm:generation_tokens_created{{engine="0",model_name="c"}} 1.7e+09
vllm:prompt_tokens_total{{engine="0",model_name="c"}} {3 * tokens}.0 1700000000000
vllm:num_requests_running{{engine="0",model_name="c"}} 0.0
vllm:num_requests_waiting{{engine="0",model_name="c"}} {waiting}.0
vllm:num_requests_waiting_by_reason{{reason="capacity"}} {waiting}.0
"""


def sglang(tokens):
    """Its counters appear with the first request that ends."""
    counters = f'sglang:generation_tokens_total{{model_name="m"}} {tokens}.0\n' if tokens else ""
    return counters + 'sglang:num_running_reqs{tp_rank="0"} 2.0\nsglang:num_queue_reqs{} 1.0\n'


class Scripted(ThreadingHTTPServer):
    """Gives its answers in turn, and the last one from then on."""

    def __init__(self, *answers):
        self.answers, self.asked = answers, []
        super().__init__(("127.0.0.1", 0), Answerer)
        self.url = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *arguments):
        pass


class Answerer(BaseHTTPRequestHandler):
    def do_GET(self):
        answers, asked = self.server.answers, self.server.asked
        answer = answers[min(len(asked), len(answers) - 1)]
        asked.append(self.path)
        if callable(answer):
            return answer(self.wfile)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + answer.encode())


def endless(out):
    out.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while True:
        out.write(b"#" * 65536 + b"\n")


def dripping(out):
    out.write(b"HTTP/1.0 200 OK\r\n\r\n")
    for _ in range(100):
        out.write(b"#")
        time.sleep(0.2)


def scraped(machine, server, *options):
    """The summary of a job that lasts until the server has given all its answers."""
    command = ["-o", "a.tape", "--scrape", server.url, *options, "sh", "-c", "read line"]
    run = machine.spawn(machine.executable, "run", *command, stdin=-1)
    until(lambda: len(server.asked) > len(server.answers), 60)
    machine.stderr = run.communicate("\n")[1]
    assert run.returncode == 0
    return machine.report("a.tape")


def totals(summary):
    return {name: count["total"] for name, count in summary["counts"].items()}


def test_a_server_that_restarts_hangs_or_sends_garbage_costs_only_its_own_figures(machine):
    elsewhere = Scripted(vllm(1))
    moved = f"HTTP/1.0 302 Found\r\nLocation: http://{elsewhere.url}/\r\n\r\n".encode()
    machine.env["http_proxy"] = f"http://{elsewhere.url}"
    server = Scripted(
        vllm(1000),
        vllm(1000),
        vllm(1100),
        dripping,
        lambda out: out.write(b"\x00\xff" * 99),
        endless,
        lambda out: out.write(moved),
        vllm(1200)[:-300],
        vllm(1200).replace("1200.0", "NaN"),
        vllm(1200),
        vllm(50, waiting=2),
    )
    summary = scraped(machine, server, "-i", "20ms")
    assert totals(summary) == {"tokens": 2 * 250, "prompt_tokens": 3 * 250}
    serving = summary["serving"]
    assert (serving["server"], serving["requests_peak"]) == ("vllm", 2)
    assert serving["unanswered_s"] > 5 and "no answer for" in " ".join(machine.stderr.split())
    assert set(server.asked) == {"/metrics"} and elsewhere.asked == []
    # The slow answer alone took 3 s, in which readings went on.
    read = summary["gpus"][0]["metrics"]["power_w"]
    assert read["covered_s"] > summary["duration_s"] - 2.5


def test_sglang_at_a_path_of_the_users(machine):
    server = Scripted(sglang(0), sglang(0), sglang(40))
    server.url = f"http://{server.url}/at?x=1"
    summary = scraped(machine, server)
    assert totals(summary)["tokens"] == 40 and summary["serving"]["requests_mean"] == 3
    assert set(server.asked) == {"/at?x=1"}


def test_a_server_that_never_answers_is_told_of_and_its_tokens_are_unknown(machine):
    summary = machine.record("--scrape", f"127.0.0.1:{free_port()}", "true")
    assert summary["counts"] == {} and summary["serving"]["requests_mean"] is None
    assert event_kinds(summary) == ["warning"] and "check the address" in machine.stderr


def test_a_server_whose_requests_wait_for_good_is_stopped(machine):
    server = Scripted(vllm(5, waiting=3))
    options = ["-o", "a.tape", "--scrape", server.url, "--hang-after", "6s", "--on-hang", "stop"]
    stopped = machine.gputape("run", *options, *JOB, "hold=9000", "sleep=55")
    assert stopped.returncode == 124 and "Requests have waited" in stopped.stderr
    assert machine.report("a.tape")["post_mortem"]["cause"] == "hang"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--scrape", "https://localhost/metrics"], "plain HTTP"),
        (["--scrape", "http://ann:pw@localhost"], "no user or password"),
        (["--scrape", "8000"], "localhost:8000"),
        (["--workload", "server"], "training or serving"),
        (["--ignore", "hang,idle"], 'throttled, not "idle"'),
        (["--ignore", "hang", "--on-hang", "stop"], "either"),
    ],
)
def test_bad_options_are_refused_before_the_job_runs(machine, options, said):
    refused = machine.gputape("run", *options, "touch", "ran")
    assert refused.returncode == 125 and said in refused.stderr
    assert not (machine.folder / "ran").exists()


def test_a_log_can_be_judged_as_a_servers_or_without_a_rule(machine):
    rows = [f"2026/01/05 09:{at // 60:02}:{at % 60:02}, {at * 37 % 90} %" for at in range(300)]
    (machine.folder / "gpu.csv").write_text(
        "\n".join(["timestamp, utilization.gpu [%]", *rows, ""])
    )
    assert [of["kind"] for of in machine.report("gpu.csv")["findings"]] == ["gpu_waiting"]
    assert machine.report("gpu.csv", "--workload", "serving")["findings"] == []
    ignoring = machine.report("gpu.csv", "--ignore", "gpu_waiting")
    assert ignoring["findings"] == [] and "--ignore" in ignoring["unchecked"]["gpu_waiting"]
    check = ("check", "gpu.csv", "--max", "findings=0")
    assert machine.gputape(*check).returncode == 1
    assert machine.gputape(*check, "--ignore", "gpu_waiting").returncode == 0
