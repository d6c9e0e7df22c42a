"""One key's part of each of the monitor's stages, as it is stored.

Each field is the stage's column of the same name, with its element type. Together they make the
stage's record.
"""

import numpy as np
from numpy.typing import NDArray

from streampca.state.envelope import State

F8 = NDArray[np.float64]
F4 = NDArray[np.float32]
I8 = NDArray[np.int64]
I1 = NDArray[np.int8]
U1 = NDArray[np.uint8]
B = NDArray[np.bool]


class Clock(State, frozen=True):
    latest: F8
    first: F8
    now: F8
    direction: F8
    time: F8
    elapsed: F8
    step: F8
    events: I8


class Block(State, frozen=True):
    length: I8
    size: I8
    began: F8
    deadline: F8
    last: F8
    learned: I8
    anomalies: I8


class Earlier(State, frozen=True):
    values: F8
    times: F8


class FeatureStats(State, frozen=True):
    experience: F8
    weight: F8
    mean: F8
    variance: F8
    total: F8
    changes: F8
    steps: F8
    spikes: F8
    recent: F8
    slope: F8
    persistence: F8
    usual: F8
    sigma: F8
    range: F8
    forecasts: B
    cap: F8


class Calendar(State, frozen=True):
    days: F4
    means: F4
    variances: F4
    centre: F8
    least: F8
    total: F8
    typical: F8
    trust: F8
    active: B
    settled: F8
    reviewed: F8


class Levels(State, frozen=True):
    shift: F8
    scale: F8
    flat: B
    lived: F8
    expires: F8
    others: I8


class Correlation(State, frozen=True):
    share: F8
    unjudged: F8


class Smoother(State, frozen=True):
    level: F8
    carry: F8
    moments: F8
    jump_weights: F8


class Limits(State, frozen=True):
    histograms: F4
    ration: F8
    patience: F8
    limit: F8
    median: F8
    fence: F8
    flagged: F8
    highest: F8


class Runs(State, frozen=True):
    run: F4
    peak: F4
    longest: F4
    bar: F4


class Evidence(State, frozen=True):
    evidence: F8
    calm: F8
    active: B
    incident: I8
    held: I8
    calm_for: F8
    trigger: F8
    due_at: F8
    due_after: F8


class Tolerance(State, frozen=True):
    factor: F4


class History(State, frozen=True):
    opened: I8
    revision: I8
    starts: F8
    leads: I8


class Pca(State, frozen=True):
    unused: F8


class DriftDetector(State, frozen=True):
    origin: F8
    unit: F8
    probes: F4
    count: U1
    reference: F4
    noise: F4
    swing: F4
    change: F4
    run: I1
    drifted: B
    age: F8
    sums: F4
    onsets: F8
    raised: B
    since: F8
    peak: F8
    grew: F8


class ClusterDetector(State, frozen=True):
    direction: F8
    blocks: I8
    events: I8
    since: F8
    share: F8
    centre: F8
    examples: I8
