"""What was learned in one place, used in another: `score --from`, and `transform`."""

import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from streampca import Model, Monitor, StreamingPCA
from streampca.pipeline import model_record
from streampca.worker.seed import load_seed

FEATURES = ["x0", "x1", "x2"]


def column(records, name):
    return np.array([record[name] for record in records], float)


@pytest.fixture
def halves(console, fleet, tmp_path):
    """The later half of the fleet's file, and the state after the earlier one."""
    frame, state = fleet.frame.drop("fault"), tmp_path / "state"
    frame.head(3500).write_csv(tmp_path / "early.csv")
    frame.tail(2500).write_csv(tmp_path / "late.csv")
    settings = "--logs", "x0", "--alarm-rate", "0.05"
    console.ok("score", tmp_path / "early.csv", *settings, "--save-state", state)
    return tmp_path / "late.csv", state, settings


def test_from_goes_on_with_the_saved_features_and_settings(lines, fleet, halves):
    late, state, settings = halves
    unbroken, resumed = (
        lines("score", fleet.plain, *settings),
        lines("score", late, "--from", state),
    )
    for name in ("score", "limit"):
        assert_allclose(column(resumed, name), column(unbroken[3500:], name), rtol=1e-9)


def test_frozen_learns_nothing_and_absent_keys_stay_saved(console, lines, halves, tmp_path):
    late, state, _ = halves
    pl.read_csv(late).filter(host="a").write_csv(late)
    scores = lines("score", late, "--from", state, "--frozen", "--save-state", tmp_path / "after")
    assert np.isfinite(column(scores, "score")).all()
    before, after = load_seed(state), load_seed(tmp_path / "after")
    assert after["b"] == before["b"]
    models = [Monitor.from_bytes(saved["a"]).model for saved in (before, after)]
    assert models[0].n_samples == models[1].n_samples
    assert_allclose(models[0].mean, models[1].mean)
    assert len({record["limit"] for record in scores[-1000:]}) == 1
    assert "add --from" in console.refused("score", late, "--frozen")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--features", "x1,x2"], "other features: only they have x0 | log"),
        (["--logs", "none"], "only the input has x0"),
        (["--key", "none"], "trained with a key"),
    ],
)
def test_saved_monitors_that_do_not_fit_are_refused(console, halves, arguments, message):
    late, state, _ = halves
    status, out, err = console.run("score", late, "--from", state, *arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_a_truncated_state_file_is_refused(console, halves):
    late, state, _ = halves
    state.write_bytes(state.read_bytes()[:-100])
    assert "truncated" in console.refused("score", late, "--from", state)
    assert "truncated" in console.refused("transform", late, "--model", state)


def test_a_config_reads_a_file_and_its_categories_travel_with_the_state(console, lines, tmp_path):
    rng = np.random.default_rng(0)
    columns = {"sent": rng.integers(90, 110, 600).cumsum(), "status": rng.choice([200, 404], 600)}
    columns |= {"dc": ["eu", "us"] * 300, "host": "web", "request": [f"={i}" for i in range(600)]}
    pl.DataFrame(columns | {"ts": 1.7e9 + np.arange(600)}).write_csv(file := tmp_path / "log.csv")
    (config := tmp_path / "config.toml").write_text("""
        name = "log"
        kafka.topic = "log"
        [events]
        features = ["sent", "status"]
        key = ["dc", "host"]
        time = "ts"
        rates = ["sent"]
        categories = ["status"]
        keep = ["request"]
    """)
    last = lines("score", file, "--config", config, "--save-state", tmp_path / "state")[-1]
    assert (last["key"], last["status"], last["keep"]) == ("us/web", "ok", {"request": "=599"})
    assert console.run("score", file, "--config", config, "--format", "csv").out.endswith(
        ",'=599\n"
    )
    assert "cannot be used with --config" in console.refused(
        "score", file, "--config", config, "--key", "dc"
    )
    resumed = lines("score", file, "--from", tmp_path / "state", "--key", "dc,host")
    assert (resumed[0]["status"], resumed[0]["missing"]) == ("ok", ["sent"])
    projected = lines("transform", file, "--model", tmp_path / "state", "--key", "dc,host")
    assert np.var(column(projected, "pc0")) == pytest.approx(2, rel=0.3)  # the two shares, scaled


def test_transform_gives_the_worked_example(console, lines, tmp_path):
    (file := tmp_path / "points.csv").write_text("name,y,x\n=p,0,0\nq,3,3\nr,3,6\n-1,2,7\n")
    [record] = lines("fit", file, "--json", "--components", 1, "--features", "x,y")
    (model := tmp_path / "model.json").write_text(json.dumps(record, indent=2))
    expected = np.array([-14, -2, 7, 9]) / np.sqrt(10)
    records = lines("transform", file, "--model", model, "--keep", "name")
    assert records[0] == {"offset": 0, "pc0": pytest.approx(expected[0]), "name": "=p"}
    table = console.run(
        "transform", file, "--model", model, "--keep", "name", "--format", "csv"
    ).out
    rows = list(csv.DictReader(io.StringIO(table)))
    assert_allclose(column(rows, "pc0"), expected)
    assert [row["name"] for row in rows] == ["'=p", "q", "r", "-1"]

    pca = StreamingPCA(1)
    pca.learn_many(pl.read_csv(file).select("x", "y"))
    pca.save(model)
    assert_allclose(column(lines("transform", file, "--model", model), "pc0"), expected)
    file.write_text("x,z\n1,2\n")
    assert "no column is named 'y'" in console.refused("transform", file, "--model", model)


def test_transform_prepares_each_keys_rows_for_its_own_model(console, lines, halves, tmp_path):
    late, state, _ = halves
    models = {key: Monitor.from_bytes(saved).model for key, saved in load_seed(state).items()}
    published = [model_record(model, key, 1, None) for key, model in models.items()]
    (tmp_path / "models").write_bytes(b"\n".join(published))
    frame = pl.read_csv(late)
    pl.concat([frame, frame.tail(1).with_columns(host=pl.lit("c"))]).write_csv(late)
    *records, unknown = lines("transform", late, "--model", tmp_path / "models")
    assert (unknown["key"], unknown["pc0"]) == ("c", None)
    assert "Left 1 row empty" in console.ok("transform", late, "--model", state)
    X = frame.filter(host="b")[FEATURES].with_columns((pl.col("x0") + 0.001).log())
    assert_allclose(column(records[1::2], "pc0"), Model.from_json(published[1]).transform(X)[:, 0])
