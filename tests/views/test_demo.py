import json
import re
import signal
import subprocess
import sys
from urllib.request import urlopen

from streampca.cli.demo import fleet

DEMO = "from streampca.cli import main; main()"
WITHOUT_FAST = "import sys; sys.modules['confluent_kafka'] = None; "


def test_the_demo_scores_serves_and_stops_on_ctrl_c():
    code = WITHOUT_FAST + DEMO
    command = [sys.executable, "-c", code, "demo", "--listen=127.0.0.1:0", "--seconds=120"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as demo:
        try:
            said = ""
            while "anomalies" not in said and (line := demo.stderr.readline()):
                said += line
            with urlopen(re.search(r"Metrics: (\S+)", said)[1]) as response:
                metrics = response.read().decode()
        finally:
            demo.send_signal(signal.SIGINT)
        out, err = demo.communicate()
    assert (demo.returncode, out) == (0, ""), err
    assert re.search(r"^streampca_events_total\b", metrics, re.MULTILINE)


def test_the_fleets_events_can_be_printed():
    command = [sys.executable, "-c", DEMO, "demo", "--events", "--seconds=0.3"]
    events = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    assert {event["host"] for event in events} <= set(fleet.HOSTS)
    assert list(events[0]) == ["host", "ts", *fleet.METRICS]
