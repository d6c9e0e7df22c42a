"""`streampca backtest`, against the worker and against counts made here."""

import base64
import gzip
import json
import re
from contextlib import closing, nullcontext

import numpy as np
import polars as pl
import pytest

from streampca import Monitor
from streampca.cli.score import topic as topic_range
from streampca_connectors.kafka.memory import MemoryCluster
from tests.support import metrics
from tests.support.rig import Rig

FEATURES = ["x0", "x1", "x2"]
TOLD = ("id", "key", "kind", "start", "opened", "end", "outcome")


def told(records):
    """What the last record of each incident says."""
    last = {record["id"]: record for record in records if record["kind"] != "silent"}
    return sorted([record[name] for name in TOLD] for record in last.values())


def shown(report):
    """The text of a report, which it holds compressed. The last part is plotly."""
    *parts, _ = re.findall(r"H4sI[A-Za-z0-9+/=]+", report.read_text(encoding="utf-8"))
    return b"".join(gzip.decompress(base64.b64decode(part)) for part in parts).decode()


def counted(frame, sensitivity):
    """Each host through a monitor of that sensitivity, judged against the runs of its labels."""
    pages, delays, missed, false = 0, [], 0, 0
    for _, rows in frame.group_by("host"):
        monitor, times = Monitor(sensitivity=sensitivity), rows["ts"].to_numpy()
        monitor.process(rows[FEATURES].to_numpy(), t=times)
        edges = np.flatnonzero(np.diff(np.r_[0, rows["fault"], 0])).reshape(-1, 2)
        idle = {incident.id for incident in monitor.incidents}
        for start, end in times[edges - [0, 1]]:
            hits = [i for i in monitor.incidents if i.start <= end and (i.end or np.inf) >= start]
            delays += [max(hit.opened - start, 0) for hit in hits[:1]]
            missed += not hits
            idle -= {hit.id for hit in hits}
        pages, false = pages + len(monitor.incidents), false + len(idle)
    weeks = 2 * np.ptp(times) / (7 * 86_400)
    figures = pages, pages / weeks, len(delays), missed, false, np.median(delays)
    names = "pages", "pages_per_key_week", "caught", "missed", "false", "delay"
    return pytest.approx(dict(zip(names, figures, strict=True)))


def test_one_pass_gives_the_figures_of_every_sensitivity(lines, fleet):
    [result] = lines("backtest", fleet.labelled, "--label", "fault", "--json")
    for sensitivity, figures in result["sensitivities"].items():
        assert figures == counted(fleet.frame, sensitivity)
    low, normal, high = result["sensitivities"].values()
    assert low["pages"] < high["pages"]
    assert (normal["caught"], normal["missed"], len(result["incidents"])) == (3, 1, normal["pages"])
    assert told(result["incidents"]) == told(lines("score", fleet.plain, "--incidents"))


def test_a_file_of_faults_counts_like_the_column(console, lines, fleet, tmp_path):
    [result] = lines("backtest", fleet.labelled, "--label", "fault", "--json")
    faults = pl.DataFrame(result["faults"]).select("key", "start", "end")
    stray = pl.DataFrame({"key": ["c"], "start": [1.8e9], "end": [1.9e9]})
    dated = pl.concat([faults, stray]).with_columns(pl.from_epoch(pl.col("start").cast(int)))
    dated.write_csv(tmp_path / "known.csv")
    faults.write_ndjson(tmp_path / "known.jsonl")
    for name in ("known.csv", "known.jsonl"):
        assert lines("backtest", fleet.plain, "--label", tmp_path / name, "--json") == [result]
    said = console.ok("backtest", fleet.plain, "--label", tmp_path / "known.csv")
    assert "Left out 1 known fault: no row has the key c." in said


def test_without_times_faults_are_found_by_row(lines, fleet):
    [result] = lines("backtest", fleet.labelled, "--label", "fault", "--time", "none", "--json")
    figures = result["sensitivities"]["normal"]
    assert (figures["caught"], figures["missed"], figures["pages_per_key_week"]) == (3, 1, None)
    assert figures["delay"] < 15


def test_people_get_sentences_a_table_and_a_report(console, fleet, tmp_path):
    report = tmp_path / "out.html"
    said = console.ok("backtest", fleet.labelled, "--label", "fault", "--report", report)
    assert "  caught  a: x1 " in said
    assert "  false   b: x2 " in said
    assert "  missed  a: from 2026-01-06 17:40 to 17:49" in said
    assert "Sensitivity  Pages  Per key-week  Caught  Missed  False  Median delay" in said
    assert "Median delay" in shown(report)


def test_a_report_of_scores_has_the_key_and_time_that_were_found(console, fleet, tmp_path):
    console.ok("score", fleet.plain, "--anomalies-only", "--report", tmp_path / "out.html")
    assert "Key: host" in shown(tmp_path / "out.html")
    assert "from 2026-01-05 16:" in shown(tmp_path / "out.html")  # the first fault of host a


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ("key,start,end\nc,1767580000,1767590000\n", "no row has the key c"),
        ("key,start,end\na,2020-01-01,2020-01-02\n", "no row is in that time"),
        ("key,start,end\na,soon,later\n", "fault 1 of"),
        ("from,to\n1,2\n", "key, start and end"),
        ("", "cannot read"),
    ],
)
def test_faults_that_cannot_be_used_are_refused(console, fleet, tmp_path, known, message):
    (tmp_path / "known.csv").write_text(known)
    status, out, err = console.run("backtest", fleet.plain, "--label", tmp_path / "known.csv")
    assert (status, out) == (2, "")
    assert message in err


def test_a_column_that_marks_nothing_or_is_not_there_is_refused(console, fleet, tmp_path):
    fleet.frame.head(300).write_csv(calm := tmp_path / "calm.csv")
    assert "marks no row" in console.run("backtest", calm, "--label", "fault").err
    assert "no column is named 'fualt'" in console.run("backtest", calm, "--label", "fualt").err


@pytest.fixture
def rig(monkeypatch):
    cluster = MemoryCluster()
    monkeypatch.setattr("streampca_connectors.kafka.connect", lambda *_: nullcontext(cluster))
    monkeypatch.setattr(topic_range, "BUFFERED", 3000)
    rig = Rig(cluster)
    rig.tables["model"] = {}
    return rig


def config_file(rig, folder):
    settings = [f'name = "{rig.name}"'] + [
        f"{table}.{name} = {json.dumps(value)}"
        for table, entries in rig.tables.items()
        for name, value in entries.items()
    ]
    (folder / "config.toml").write_text("\n".join(settings))
    return folder / "config.toml"


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_topic_and_its_file_give_the_workers_incidents(lines, rig, fleet, tmp_path, partitions):
    rig.create(partitions, events={"features": FEATURES, "key": "host"})
    records = fleet.frame.write_ndjson().encode().splitlines()
    for partition in range(partitions):
        rig.write(records[partition::partitions], partition=partition)
    config = config_file(rig, tmp_path)
    [of_topic] = lines("backtest", rig.topic, "--config", config, "--json")
    assert rig.cluster.describe(f"{rig.name}.scores") is None
    [of_file] = lines("backtest", fleet.plain, "--config", config, "--json")
    rig.run()
    assert told(of_topic["incidents"]) == told(of_file["incidents"]) == told(rig.read("incidents"))
    assert len(of_topic["incidents"]) >= 4


def test_joined_samples_score_alike_from_a_topic_a_file_and_the_worker(lines, rig, tmp_path):
    records = metrics.influx(metrics.fleet(300, hosts=3)[1])
    del rig.tables["events"]["time"]
    rig.create(5, events={"features": list(metrics.FEATURES), "key": "host", "format": "influx"})
    for partition in range(5):
        rig.write(records[partition::5], partition=partition)
    (tmp_path / "export.lp").write_bytes(b"".join(records))
    config = config_file(rig, tmp_path)
    rig.run()
    outputs = [lines("score", s, "--config", config) for s in (rig.topic, tmp_path / "export.lp")]
    of_topic, of_file, of_worker = (
        np.array([r["score"] for r in sorted(found, key=lambda r: (r["key"], r["time"]))], float)
        for found in (*outputs, rig.read("scores"))
    )
    assert (len(of_file), np.isfinite(of_file[-1])) == (900, True)
    np.testing.assert_allclose(of_topic, of_file, rtol=1e-9)
    np.testing.assert_allclose(of_worker, of_file, rtol=1e-9)


def test_a_spread_topic_on_real_kafka_is_read_as_one_stream(
    lines, cluster, broker, client, fleet, tmp_path, monkeypatch
):
    monkeypatch.setattr(topic_range, "BUFFERED", 3000)
    with closing(Rig(cluster, broker.address, client)) as rig:
        rig.tables["model"] = {}
        rig.create(6, events={"features": FEATURES, "key": "host"})
        records = fleet.frame.write_ndjson().encode().splitlines()
        for partition in range(5):  # and one stays empty
            rig.write([*records[partition::5], b"{"], partition=partition)
    config = config_file(rig, tmp_path)
    [of_topic], [of_file] = (
        lines("backtest", source, "--config", config, "--json")
        for source in (rig.topic, fleet.plain)
    )
    assert of_topic["rows"] == len(records)
    assert told(of_topic["incidents"]) == told(of_file["incidents"]) != []


def test_a_time_range_reads_only_its_records(console, lines, rig, fleet, tmp_path):
    rig.create(events={"features": FEATURES, "key": "host"})
    records = fleet.frame.write_ndjson().encode().splitlines()
    rig.cluster.write(rig.topic, records, partition=0, times=fleet.frame["ts"].to_list())
    command = "backtest", rig.topic, "--config", config_file(rig, tmp_path)
    [result] = lines(*command, "--since", "2026-01-05T10:00Z", "--until", "2026-01-06", "--json")
    assert result["rows"] == 2 * 14 * 60
    assert "has no record from the start to 2020-01-01" in console.refused(
        *command, "--until", "2020-01-01"
    )
    assert "for a topic" in console.refused("backtest", fleet.plain, "--since", "7d")
