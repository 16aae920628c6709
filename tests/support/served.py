"""A running gputape server, and a client for it."""

import http.client
import re
import socket
from urllib.parse import urlsplit

from machine import GPUTAPE, until
from prometheus_client.parser import text_string_to_metric_families


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Served:
    def __init__(self, machine, command="serve", *arguments, port=0, **options):
        self.process = machine.spawn(GPUTAPE, command, "--listen", str(port), *arguments, **options)
        line = self.process.stderr.readline()
        self.url = re.fullmatch(r"gputape: watch at (\S+)\n", line)[1]
        self.port = urlsplit(self.url).port
        self.token = self.url.split("=")[1]

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def get(self, path, method="GET", **options):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            client.request(method, path, **options)
            response = client.getresponse()
            return response.status, response.read().decode()
        finally:
            client.close()

    def metrics_text(self, *awaited):
        def ready():
            status, text = self.get("/metrics")
            return status == 200 and all(f"\n{name}{{" in text for name in awaited) and text

        return until(ready)

    def samples(self, *awaited):
        families = text_string_to_metric_families(self.metrics_text(*awaited))
        return [sample for family in families for sample in family.samples]

    def values(self, name):
        """By the `gpu` label."""
        return {of.labels.get("gpu"): of.value for of in self.samples() if of.name == name}
