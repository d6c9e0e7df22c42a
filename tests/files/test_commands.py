"""`streampca fit` and `streampca score`, run as a user runs them."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streampca import Monitor
from streampca.views import report
from streampca.worker.seed import load_seed
from streampca_connectors.files import source

COMMAND = [sys.executable, "-m", "streampca"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
ROWS = 2400
SPIKE = 2000


@pytest.fixture(scope="module")
def events():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 1)) + 0.3 * rng.normal(size=(ROWS, 3))
    X[SPIKE, 1], X[1500, 2] = 40, np.nan
    frame = pl.DataFrame(X, ["a", "=b", "c"]).fill_nan(None)
    hosts = pl.Series(["=1+1", 'say "hi"\nthere'] * (ROWS // 2))
    return frame.with_columns(ts=1.7e9 + 0.25 * pl.int_range(ROWS), host=hosts)


@pytest.fixture
def file(events, tmp_path):
    events.write_csv(tmp_path / "events.csv")
    return tmp_path / "events.csv"


def records(output):
    return [json.loads(line) for line in output.out.splitlines()]


def test_fit_gives_the_worked_example(run, saved):
    path = saved("x,y\n0,0\n3,3\n6,3\n7,2\n")
    [model] = records(run("fit", path, "--json", "--components", 1))
    assert_allclose(model["mean"] + model["explained_variance"], [4, 2, 11])
    output = run("fit", path)
    assert output.out.splitlines()[3].split()[:4] == ["PC1", "11", "91.7%", "91.7%"]
    assert "+0.95 x  +0.32 y" in output.out
    assert output.err == "Features: x, y\n"


def test_fit_warns_of_units_unless_standardized(run, events, tmp_path):
    events.with_columns(pl.col("a") * 1000).write_csv(path := tmp_path / "grams.csv")
    assert "of the variance is in a, and" in run("fit", path).err
    assert "Warning" not in run("fit", path, "--standardize").err


@pytest.mark.parametrize("writer", ["write_csv", "write_ndjson", "write_parquet"])
def test_score_gives_the_librarys_scores(run, events, tmp_path, writer):
    getattr(events, writer)(path := tmp_path / "events")
    settings = ["--half-life", "5m", "--alarm-rate", "0.02", "--quarantine", "50"]
    with patch.object(source, "BLOCK", 50_000):
        found = records(run("score", path, "--key", "host", "--time", "ts", *settings))
    assert [record["offset"] for record in found] == list(range(ROWS))
    for (host,), rows in events.group_by("host"):
        monitor = Monitor(half_life="5m", alarm_rate=0.02, quarantine=50)
        expected = monitor.process(rows[:, :3].to_numpy(), t=rows["ts"].to_numpy())
        for field in ("score", "limit", "t2", "spe"):
            ours = np.array([record[field] for record in found if record["key"] == host], float)
            assert_allclose(ours, getattr(expected, field), rtol=1e-9)
    assert found[SPIKE]["blame"][0]["feature"] == "=b"


def test_csv_holds_the_same_scores_and_no_formula(run, file):
    expected = records(run("score", file, "--key", "host"))
    rows = list(
        csv.DictReader(io.StringIO(run("score", file, "--key", "host", "--format", "csv").out))
    )
    assert [float(r["score"]) if r["score"] else None for r in rows] == [
        e["score"] for e in expected
    ]
    assert [row["status"] for row in rows] == [record["status"] for record in expected]
    assert [row["key"] for row in rows[:2]] == ["'=1+1", 'say "hi"\nthere']
    assert (rows[SPIKE]["blame"][:3], rows[1500]["missing"]) == ("'=b", "c")


def test_score_says_what_it_did(run, file):
    with file.open("a") as more:
        more.write("1,2\nerror,0.5,0.5,1.8e9,x\n")
    output = run("score", file, "--anomalies-only")
    for said in (
        "Key: host, with a model for each value (--key none declines)\nTime: ts (",
        "Features: a, =b, c\n",
        "rejected line 3602 has 2 cells",
        "missing value at line 3603: 'error' in 'a'",
        "Rejected 1 row.",
        "Read 2,401 rows of 3 keys:",
        f"{len(records(output))} anomalous",
    ):
        assert said in output.err


def test_saved_state_carries_on_where_the_file_ended(run, file, events, tmp_path):
    run("score", file, "--key", "none", "--time", "none", "--save-state", tmp_path / "seed")
    X, unbroken = events[:, :3].to_numpy(), Monitor()
    unbroken.process(X)
    seeded = Monitor.from_bytes(load_seed(tmp_path / "seed")[""])
    assert seeded.model.features == ("a", "=b", "c")
    assert_array_equal(seeded.process(X).score, unbroken.process(X).score)


@pytest.mark.parametrize("command", ["fit", "score"])
def test_reports_name_the_file_and_what_was_left_out(run, file, tmp_path, command):
    name = f"{command}_report"
    with patch.object(report, name, wraps=getattr(report, name)) as drawn:
        run(command, file, "--key", "none", "--report", tmp_path / "out.html")
    assert "events.csv" in (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "Left out (text): host" in drawn.call_args.kwargs["notes"]


@pytest.mark.parametrize(
    ("option", "label"), [((), "host"), (("--color", "none"), None), (("--color", "a"), "a")]
)
def test_a_fit_report_is_coloured_by_a_column(run, file, tmp_path, option, label):
    with patch.object(report, "fit_report", return_value="") as drawn:
        run("fit", file, "--components", 1, *option, "--report", tmp_path / "out.html")
    model, sample = drawn.call_args.args
    assert (len(model.components), sample.label) == (1, label)
    assert (len(sample.clouds()) > 1) == bool(label)
    assert label not in model.features


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--features", "a,d"], 2, "no column is named 'd'"),
        (["--features", "a,A"], 2, "more than once"),
        (["--components", "many"], 2, "--components"),
        (["--alarm-rate", "2"], 2, "alarm_rate"),
        (["--window", "6h", "--time", "none"], 2, "--window 6h needs --time"),
        (["--key", "ts", "--max-keys", "100"], 2, "--max-keys"),
        (["--encoding", "hex"], 2, "encoding"),
        (["--report", "{}"], 2, "is the input"),
        (["--save-state", "{}/no/seed"], 2, "folder that exists"),
        (["--time", "host"], 1, "no usable row"),
    ],
)
def test_refusals_name_the_cause(run, file, arguments, status, message):
    output = run("score", file, *(a.format(file) for a in arguments), status=status)
    assert message in output.err.splitlines()[-1]
    assert not output.out


@pytest.mark.parametrize(("header", "line"), [(b"a,b\n", b"1.5,2\n"), (b"", b'{"a":1.5,"b":2}\n')])
def test_score_follows_a_pipe(header, line):
    with subprocess.Popen([*COMMAND, "score", "-"], **PIPES) as child:
        child.stdin.write(header)
        for offset in range(3):
            child.stdin.write(line)
            child.stdin.flush()
            assert json.loads(child.stdout.readline())["offset"] == offset
        child.stdin.close()
        assert child.wait() == 0


def test_a_closed_pipe_ends_quietly(file):
    with subprocess.Popen([*COMMAND, "score", file, "--features", "a,c"], **PIPES) as child:
        child.stdout.readline()
        child.stdout.close()
        assert child.wait() == 0
        assert all(line.startswith((b"Features", b"Key", b"Time")) for line in child.stderr)


def test_parquet_comes_through_a_pipe_and_progress_shows_on_a_terminal(events):
    events.write_parquet(data := io.BytesIO())
    screen, terminal = pty.openpty()
    done = subprocess.run(
        [*COMMAND, "fit", "-", "--json"],
        input=data.getvalue(),
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
        check=True,
    )
    shown = os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert json.loads(done.stdout)["n_samples"] == ROWS
    assert b"Reading" in shown
