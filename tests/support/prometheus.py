"""A real Prometheus on loopback, which scrapes and evaluates its rules every second."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml

from tests.support.programs import require
from tests.support.rig import wait_for

RULES = Path(__file__).parents[2] / "deploy/prometheus/rules.yml"

get = build_opener(ProxyHandler({})).open


@contextmanager
def server(command, log, announcement):
    """Run a program that takes a free port on loopback, and yield the address that it prints."""

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(announcement + r"(127\.0\.0\.1:\d+)\D", log.read_text())

    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            yield wait_for(address)[1]
        finally:
            process.terminate()


class Prometheus:
    def __init__(self, address, targets):
        self.address, self.targets = address, targets

    def api(self, path, **parameters):
        with get(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}") as reply:
            return json.load(reply)["data"]

    def query(self, expression):
        return self.api("query", query=expression)["result"]

    def alerts(self, **labels):
        found = self.api("alerts")["alerts"]
        return [alert for alert in found if alert["labels"].items() >= labels.items()]


@contextmanager
def prometheus(folder, targets, rules=RULES):
    """`targets` maps each job to its one address."""
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [
            {"job_name": job, "static_configs": [{"targets": [target]}]}
            for job, target in targets.items()
        ],
    }
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    command = [
        require("prometheus"),
        f"--config.file={folder}/config.yml",
        f"--storage.tsdb.path={folder}/data",
        "--web.listen-address=127.0.0.1:0",
    ]
    with server(command, folder / "log", 'Listening on" .*address=') as address:
        wait_for(lambda: "Server is ready" in (folder / "log").read_text())
        yield Prometheus(address, targets)
