"""What a scored block has to teach, once its wild values have been dealt with."""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats
from streampca.monitor.block import Block
from streampca.monitor.outliers import block_weight, row_weights, screened
from streampca.monitor.scorer import Scorer
from streampca.monitor.settings import Settings
from streampca.summaries.memory import Memory
from streampca.summaries.missing import summarise
from streampca.summaries.summary import Summary


class Lesson(NamedTuple):
    rows: Floats
    weights: Floats | None  # of the rows among themselves
    weight: float  # of them all against the memory
    summary: Summary  # of the rows, by `weights` alone

    @classmethod
    def whole(cls, block: Block, guide: Summary) -> Lesson:
        """Every row as it is."""
        rows = block.rows
        return cls(rows, None, 1.0, summarise(guide, rows))

    @classmethod
    def guarded(
        cls, block: Block, guide: Summary, scorer: Scorer | None, limit: float, widening: float
    ) -> Lesson:
        """With less say for rows far past `limit`, and for all if they would widen the model."""
        rows = block.rows
        if not scorer or scorer.unknown:
            rows = screened(rows, ~scorer.known if scorer else np.array(True))
        weights = row_weights(block.distances, limit)
        weight = block_weight(block.distances, weights, limit, widening * guide.weight)
        return cls(rows, weights, weight, summarise(guide, rows, weights))

    def teach(self, memory: Memory, times: Floats, settings: Settings) -> None:
        if settings.span is None:
            memory.add(self.summary.aged(self.weight), None)
        else:  # each row ages by its own place in the stream
            weights = np.full(len(times), self.weight)
            weights *= 1.0 if self.weights is None else self.weights
            memory.learn(self.rows, times if settings.span.timed else None, weights)
