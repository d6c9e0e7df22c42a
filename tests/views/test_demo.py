import json
import re
import signal
import subprocess
import sys
from itertools import islice
from urllib.request import urlopen

import numpy as np
import pytest

from streampca import Monitor
from streampca.cli.demo import fleet, stage
from streampca.monitor import process_by_key
from tests.views.scenes import START

DEMO = "from streampca.cli import main; main()"
WITHOUT_FAST = "import sys; sys.modules['confluent_kafka'] = None; "


def test_each_trouble_of_the_first_minute_is_found_once_with_its_feature():
    end = fleet.PAST + 60 * stage.SPEED
    minutes, values = map(np.array, zip(*islice(fleet.readings(), end // fleet.STEP), strict=True))
    monitors = {host: Monitor(features=list(fleet.METRICS)) for host in fleet.HOSTS}
    times = fleet.origin(START) + 60.0 * minutes
    keys, X = fleet.HOSTS * len(minutes), np.concatenate(values)
    scores = process_by_key(monitors, keys, X, times.repeat(len(fleet.HOSTS)))
    for trouble in fleet.INCIDENTS:
        for host in trouble.hosts:
            began = times[minutes == trouble.start][0]
            during = pytest.approx(began + 30 * trouble.length, abs=30 * trouble.length + 900)
            (found,) = [i for i in monitors[host].incidents if i.start == during]
            moved = {"requests", "cpu", "net_in", "net_out"} if "traffic" in trouble.change else ()
            assert found.blame[0].feature in {*trouble.change, *moved}
    drifted = {
        (keys[change.row], change.drift.features[0])
        for change in scores.changes
        if change.event == "began" and minutes[change.row // len(fleet.HOSTS)] > fleet.DRIFT.start
    }
    assert (*fleet.DRIFT.hosts, *fleet.DRIFT.change) in drifted


def test_the_demo_scores_serves_and_stops_on_ctrl_c():
    code = WITHOUT_FAST + DEMO
    command = [sys.executable, "-c", code, "demo", "--listen=127.0.0.1:0", "--seconds=120"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as demo:
        try:
            said = ""
            while "web-02: errors rose" not in said and (line := demo.stderr.readline()):
                said += line
            with urlopen(re.search(r"Metrics: (\S+)", said)[1]) as response:
                metrics = response.read().decode()
        finally:
            demo.send_signal(signal.SIGINT)
        out, err = demo.communicate()
    assert (demo.returncode, out) == (0, ""), err
    assert "web-02: errors rose" in said
    assert re.search(r"^streampca_incidents_total\b", metrics, re.MULTILINE)


def test_the_fleets_events_can_be_printed():
    command = [sys.executable, "-c", DEMO, "demo", "--events", "--seconds=0.3"]
    events = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    assert {event["host"] for event in events} <= set(fleet.HOSTS)
    assert list(events[0]) == ["host", "ts", *fleet.METRICS]
