"""Faults that are not distances, features that are awkward by nature, and who gets the blame."""

import numpy as np
import pytest

from tests.monitor.fleet import HOUR, Fleet, at, during, host, raised, story

fleet = Fleet()
START = at(10, 9)


def held(features, value=None):
    """A host on which these features keep one value for four hours: by default, their last."""
    frame = host(12)
    frame.loc[during(frame, START, 4), features] = (
        frame.loc[START, features].to_numpy() if value is None else value
    )
    return frame


@fleet.key
def stuck_sensor():
    return held(["temperature"])


def test_a_sensor_that_sticks_at_an_ordinary_value():
    (incident,) = fleet[stuck_sensor].incidents
    assert story([incident]) == [("stuck", "temperature", "recovered")]
    assert (incident.start, incident.end) == pytest.approx((START, START + 4 * HOUR), abs=900)


@fleet.key
def frozen_device():
    frame = host(12, cycle=False)
    frame.loc[during(frame, START, 4)] = frame.loc[START].to_numpy()
    return frame


def test_a_device_that_repeats_its_last_reading():
    (incident,) = fleet[frozen_device].incidents
    assert (incident.kind, incident.outcome) == ("stuck", "recovered")
    assert incident.start == pytest.approx(START, abs=900)


@fleet.key
def missing_field():
    return held(["latency"], np.nan)


def test_a_field_that_goes_missing():
    (incident,) = fleet[missing_field].incidents
    assert story([incident]) == [("missing", "latency", "recovered")]
    assert START <= incident.opened < START + HOUR
    assert np.isnan(incident.blame[0].value)
    assert incident.blame[0].usual == pytest.approx(132, abs=10)


@fleet.key
def retired_field():
    return raised(host(14), START, latency=np.nan)


def test_a_field_that_never_comes_back_is_told_once():
    assert story(fleet[retired_field].incidents) == [("missing", "latency", "absorbed")]


def bursts(rng, count):
    on = np.convolve(rng.random(count) < 0.01, np.ones(3), "same") > 0
    return rng.normal(10, 1, count) + on * rng.lognormal(5, 0.5, count)


AWKWARD = {
    "bursty": bursts,
    "heavy-tailed": lambda rng, n: rng.lognormal(0, 2, n),
    "sparse counts": lambda rng, n: rng.poisson(0.02, n),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.03) * rng.lognormal(10, 1, n),
    "sentinel": lambda rng, n: np.where(rng.random(n) < 0.005, 32767, rng.normal(20, 1, n)),
    "mostly missing": lambda rng, n: np.where(rng.random(n) < 0.8, np.nan, rng.normal(20, 1, n)),
    "coarse": lambda rng, n: np.round(20 + np.sin(np.arange(n) / 70) + rng.normal(0, 0.1, n)),
    "constant": lambda rng, n: np.full(n, 7.0),
}


@fleet.keys(AWKWARD)
def awkward(nature):
    frame = host(14)
    frame["disk"] = AWKWARD[nature](np.random.default_rng(1), len(frame)).astype(float)
    return raised(frame, at(13, 9), 1, temperature=4)


PAGES = pytest.mark.xfail(strict=True, reason="a very heavy tail still pages after a week")


@pytest.mark.parametrize(
    "nature", [pytest.param(n, marks=[PAGES] if n == "heavy-tailed" else []) for n in AWKWARD]
)
def test_an_awkward_feature_pages_only_in_its_first_week_and_masks_no_fault_in_a_calm_one(nature):
    incidents = fleet[awkward, nature].incidents
    assert story(incidents, at(7)) == [("unusual", "temperature", "recovered")]
    assert len(incidents) <= 8
    assert at(13, 9) <= incidents[-1].opened < at(13, 9.5)


@fleet.keys(["requests", "cpu"])
def broken_pair(mover):
    """Two features follow one slow wave, until one of them jumps to its mean."""
    frame, rng = host(12, cycle=False), np.random.default_rng(0)
    wave = np.cos((frame.index - START - HOUR / 2) / (5.3 * HOUR))
    for feature in ("requests", "cpu"):
        frame[feature] = 50 + 20 * wave + rng.normal(0, 0.5, len(frame))
    return raised(frame, START, 1, **{mover: -20})


@pytest.mark.parametrize("mover", ["requests", "cpu"])
def test_the_blame_for_a_broken_pair_falls_on_the_one_that_moved(mover):
    (incident,) = (each for each in fleet[broken_pair, mover].incidents if each.opened > at(3))
    culprit = incident.blame[0]
    assert culprit.feature == mover
    assert (culprit.value, culprit.expected) == pytest.approx((50, 70), abs=4)
