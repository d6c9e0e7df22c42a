"""The scores of a batch of events, and who is to blame for them."""

from functools import cached_property
from operator import attrgetter

import numpy as np

from streampca.inputs import Floats
from streampca.monitor.batch import Batch, Trace
from streampca.monitor.pca import textbook
from streampca.monitor.results import Blame
from streampca.monitor.scoring.blame import blame
from streampca.monitor.scoring.smoothing import squared_jumps
from streampca.monitor.stack.columns import Array, Mask, ratio
from streampca.threads import single_threaded


class Scores:
    """One entry a row. During warm-up the numbers are NaN, and `anomaly` is False.

    Attributes:
        values: The rows that were scored.
        score: How unusual the event is, on the scale of a squared distance in sigmas.
        limit: The score that `alarm_rate` of ordinary events exceed.
        anomaly: Whether the score is over the limit.
        incident: The id of the incident that was then open, or 0.
        incident_changes: Where an incident opened, grew or closed.
        changes: Where drift began, ended or was accepted.
    """

    def __init__(self, features: tuple[str, ...], batch: Batch) -> None:
        self.features, self._traces = features, batch.traces
        self.values, self.score, self.limit = batch.values, batch.score, batch.limit
        self.anomaly: Mask = self.score > self.limit
        self.incident = batch.incident
        self.incident_changes = sorted(batch.incident_changes, key=attrgetter("row"))
        self.changes = sorted(batch.drift_changes, key=attrgetter("row"))
        self._blames: dict[int, dict[int, list[Blame]]] = {}

    def __len__(self) -> int:
        return len(self.score)

    def __repr__(self) -> str:
        return f"<Scores of {len(self)} events, {np.count_nonzero(self.anomaly)} anomalous>"

    @property
    def t2(self) -> Floats:
        """Hotelling's T², under the model that scored each row."""
        return self._textbook[0]

    @property
    def spe(self) -> Floats:
        """The squared prediction error, under the model that scored each row."""
        return self._textbook[1]

    @cached_property
    def usual(self) -> Floats:
        """Rows x features: what each feature usually is at that time of the week."""
        return self._collected("usual")

    @cached_property
    def spread(self) -> Floats:
        """Rows x features: one standard deviation around `usual`."""
        return self._collected("spread")

    @cached_property
    def contributions(self) -> Floats:
        """Rows x features, where larger is more to blame."""
        result = np.full(self.values.shape, np.nan)
        scored = self.score == self.score
        result[scored] = self._explained(scored)[0]
        return result

    def blame(self, top: int = 3) -> dict[int, list[Blame]]:
        """The `top` features behind each anomalous row, by the row's number."""
        if top not in self._blames:
            rows, (contributions, *implied) = (
                self.anomaly.nonzero()[0],
                self._explained(self.anomaly),
            )
            worst = np.arange(len(rows))[:, None], (-contributions).argsort(axis=1)[:, :top]
            shares = ratio(contributions[worst], contributions.sum(axis=1)[:, None])
            names = np.array(self.features, object)[worst[1]]
            columns = names, shares, *(part[worst] for part in (self.values[rows], *implied))
            self._blames[top] = {
                row: [each for each in map(Blame, *entries, strict=True) if each.share > 0]
                for row, *entries in zip(rows.tolist(), *(c.tolist() for c in columns), strict=True)
            }
        return self._blames[top]

    @single_threaded
    def _explained(self, wanted: Mask) -> Floats:
        """For the wanted rows: the contributions, what was expected, and what was usual."""
        places = wanted.cumsum() - 1
        result = np.zeros((3, np.count_nonzero(wanted), len(self.features)))
        for trace in self._traces if result.size else ():
            keys, columns = (wanted[trace.rows] & _is_final(trace)).nonzero()
            if not len(keys):
                continue
            rows, found = trace.rows[keys, columns], trace.scored.residuals
            usual, spread = (part[keys, columns % part.shape[1]] for part in found[:2])
            steps = self.values[rows] - trace.scored.before[keys, columns]
            jumps, z = squared_jumps(steps, trace.jump_weights[keys]), found.counted[keys, columns]
            plain = found.out_of_range((keys, columns))
            contributions, implied = blame(trace.gaussians, keys, z, plain, jumps)
            result[:, places[rows]] = contributions + jumps, usual + implied * spread, usual
        return result

    @cached_property
    @single_threaded
    def _textbook(self) -> tuple[Floats, Floats]:
        result = np.full((2, len(self)), np.nan)
        for trace in self._traces:
            keys = (trace.scored.limits == trace.scored.limits) & trace.models.astype(bool)
            if len(rows := trace.rows[keys]):
                values = self.values.take(rows, axis=0)
                result[:, rows] = textbook(trace.tables[keys], trace.models[keys], values)
        return result[0], result[1]

    def _collected(self, name: str) -> Floats:
        result = np.full(self.values.shape, np.nan)
        for trace in self._traces:  # where pieces overlap, the later one holds
            result[trace.rows] = getattr(trace.scored.residuals, name)
        result[np.isnan(self.score)] = np.nan
        return result


def _is_final(trace: Trace) -> Array:
    """Which of a piece's rows were not scored again in a later one."""
    return np.arange(trace.rows.shape[1]) < trace.scored.counts[:, None]
