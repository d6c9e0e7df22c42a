"""Saving, loading, merging by name, and the model record."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streampca import ConfigError, Model, StateError, StreamingPCA, state
from tests.support.pca import assert_is_batch_pca, assert_same, correlated, learned

X = correlated(100, 3)
GOLDEN = Path(__file__).with_name("golden")


@pytest.mark.parametrize("name", ["1-half-life", "1-window-svd"])
def test_files_from_every_earlier_format_still_load_and_learn(name):
    """Never rewrite these files: a new format adds its own, each with the model it held."""
    pca = StreamingPCA.load(GOLDEN / f"{name}.pca")
    expected = Model.from_json((GOLDEN / f"{name}.json").read_text())
    assert_same(pca.model, expected)
    assert_allclose(pca.model.components, expected.components)
    pca.learn_many(X, t=1.7e9 + 100)
    assert pca.model.n_samples == expected.n_samples + 100


def test_settings_survive_and_a_file_does_not_grow(tmp_path):
    path, sizes = tmp_path / "pca", []
    pca = StreamingPCA(np.int64(2), standardize=True, half_life=500, features=list("abc"))
    for _ in range(30):
        pca.save(path)
        pca = StreamingPCA.load(path)
        pca.learn_many(X)
        sizes.append(path.stat().st_size)
    assert (pca.n_components, pca.half_life, pca.features) == (2, 500, ("a", "b", "c"))
    assert max(sizes) < 1000


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "header"),
        (lambda data: b"\x80\x04" + data, "header"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "damaged"),
        (lambda data: data[:9] + b"\xff\x00" + data[11:], "newer"),
        (lambda data: state.pack("Monitor", {}), "holds a Monitor"),
        (lambda data: state.pack("StreamingPCA", {"fixed": 1}), "not a saved StreamingPCA"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, damage, message):
    path = tmp_path / "pca"
    learned(X).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StateError, match=message):
        StreamingPCA.load(path)


def test_a_failed_save_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    learned(X).save(tmp_path / "pca")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        learned(X[:10]).save(tmp_path / "pca")
    assert [path.name for path in tmp_path.iterdir()] == ["pca"]
    assert StreamingPCA.load(tmp_path / "pca").model.n_samples == 100


def test_merging_matches_names_and_leaves_the_other_alone():
    pca, other = learned(X[:40], features=list("abc")), learned(X[40:, ::-1], features=list("cba"))
    pca.merge(other)
    assert_is_batch_pca(pca.model, X)
    pca.learn_many(X)
    assert_is_batch_pca(other.model, X[40:, ::-1])


def test_merging_takes_on_new_features():
    pca = learned(X[:40, :2])
    pca.merge(learned(X[40:]))
    assert_allclose(pca.model.mean, [*X.mean(axis=0)[:2], X[40:, 2].mean()])


@pytest.mark.parametrize("options", [{"standardize": True}, {"half_life": 5}, {"solver": "svd"}])
def test_merging_refuses_unlike_settings(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        learned(X).merge(learned(X, **options))


def test_merging_keeps_the_solver_that_auto_chose():
    grown, pca = learned(X), StreamingPCA()
    grown.learn_one(dict.fromkeys(range(1030), 1.0))
    pca.merge(grown)
    with pytest.raises(ConfigError, match="chose differently"):
        pca.merge(learned(np.eye(2, 1030)))


def test_merging_refuses_features_that_it_would_have_to_drop():
    with pytest.raises(ConfigError, match="'x0'"):
        learned(X, features=list("abc")).merge(learned(X))


def test_the_model_record_round_trips_exactly():
    model = learned(X, 2, standardize=True).model
    copy = Model.from_json(model.to_json())
    assert_array_equal(copy.transform(X), model.transform(X))
    assert_array_equal([copy.t2(X), copy.spe(X)], [model.t2(X), model.spe(X)])
    with pytest.raises(ValueError, match="read-only"):
        copy.mean[0] = 0


def test_a_model_keeps_what_its_record_says_of_it():
    record = json.loads(learned(X).model.to_json("web-1", 7, 1.7e9)) | {"prepared": {"x0": ["log"]}}
    model = Model.from_json(json.dumps(record))
    assert (model.key, model.version, model.time) == ("web-1", 7, 1.7e9)
    assert model.prepared == {"x0": ("log",)}
    assert json.loads(model.to_json()) == record
    assert json.loads(model.to_json(version=0)) == record | {"version": 0}


@pytest.mark.parametrize(
    "change", [{"schema": 2}, {"mean": [1]}, {"features": None}, {"total_variance": "big"}]
)
def test_a_bad_model_record_is_refused(change):
    with pytest.raises(StateError, match="not a model record"):
        Model.from_json(json.dumps(json.loads(learned(X).model.to_json()) | change))
