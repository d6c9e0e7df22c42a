"""The join in Quix Streams. `BROKERS TOPIC COUNT` prints the CPU seconds from the first sample.

Records are keyed by host already, which spares it a repartition. It takes no rates and holds no
values, which streampca's join does.
"""

import sys
import tempfile
import time
from datetime import datetime, timedelta

from quixstreams import Application

brokers, topic, count = sys.argv[1:]
start = None


def event_time(sample: dict, *_: object) -> int:
    global start
    start = start or time.process_time()
    return int(datetime.fromisoformat(sample["timestamp"]).timestamp() * 1000)


def add(row: dict, sample: dict) -> dict:
    row[sample["name"] + sample["labels"].get("path", "")] = float(sample["value"])
    return row


with tempfile.TemporaryDirectory() as state:
    app = Application(
        brokers,
        consumer_group=f"{topic}-quix",
        auto_offset_reset="earliest",
        state_dir=state,
        loglevel="ERROR",
    )
    samples = app.dataframe(app.topic(topic, timestamp_extractor=event_time))
    windows = samples.tumbling_window(timedelta(seconds=10), grace_ms=timedelta(seconds=30))
    rows = windows.reduce(add, lambda sample: add({}, sample)).final()
    rows.to_topic(app.topic(f"{topic}.quix"))
    app.run(count=int(count), collect=False)
print(time.process_time() - start)
