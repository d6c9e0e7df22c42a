"""Rows on their way into a memory: any batches in, blocks of a good size out."""

import math
from typing import Any

import numpy as np

from streampca.inputs import Floats, Indices, as_times, copied, has_gaps, is_complete
from streampca.state.arrays import check_shapes
from streampca.state.estimator import LearnerState
from streampca.summaries.decay import Decay
from streampca.summaries.memory import Memory, fork
from streampca.summaries.scatter import take_columns
from streampca.summaries.stored import memory_state, restore_memory
from streampca.summaries.svd import LowRankScatter
from streampca.threads import single_threaded

_BLOCK_VALUES = 1 << 18  # 2 MB: enough to spread the fixed cost of a summary, and still in cache
_BLOCK_ROWS = 512, 8192  # BLAS is slower on fewer rows, and reading the model is slower on more
_SINGLES = 256  # rows from `add_one` are learned this often, which keeps reading the model cheap
_FILL_ROWS = 128, 4096  # in a block with missing values: fewer fill badly, and more are no faster
_FILL_ROWS_FORGETTING = 128, 1024  # a memory that forgets must not fill rows from a stale past
_LONGEST = 4  # blocks that are cut from a large batch at once, which bounds the scratch memory


class BlockLearner:
    """Feeds a memory in blocks, so that batch sizes change neither a row's cost nor the answer.

    The exact solver gives one answer however complete rows are cut up. With the SVD solver, or
    once any value has been missing, the cuts matter, so they depend on the rows alone.
    """

    def __init__(self, memory: Memory, learned: int = 0) -> None:
        self._memory = memory
        self._learned = learned
        self._ragged = False  # whether some features have been seen less than others
        self._allocate()

    @property
    def count(self) -> int:
        """The rows taken in, whether learned or waiting."""
        return self._learned + self._waiting

    @property
    def solver(self) -> str:
        return self._memory.template.scatter.solver

    def add_one(self, row: bytes, time: float | None, complete: bool) -> None:
        """Take a checked row, with its time if the memory has a clock."""
        start = self._waiting * len(row)
        self._bytes[start : start + len(row)] = row
        if self._times is not None:
            self._times[self._waiting] = time
        self._waiting += 1
        self._complete &= complete
        if self._waiting == self._block or (self._exact and not self._waiting % _SINGLES):
            self._drain()

    def add(self, rows: Floats, times: Floats | None, complete: bool) -> None:
        """Take checked rows, with their times if the memory has a clock."""
        start, large = 0, self._exact and 2 * len(rows) > self._block  # it skips the buffer
        if large or (self._exact and self._waiting + len(rows) > self._block):
            self._drain()
        while start < len(rows):
            if large and not self._waiting:
                start = self._feed(rows, times, start, complete)
            part = slice(start, start + self._block - self._waiting)
            self._hold(rows[part], None if times is None else times[part], complete)
            if self._waiting == self._block:
                self._drain()
            start = part.stop

    def settled(self) -> Memory:
        """A copy of the memory that has also learned the waiting rows."""
        twin, rows, times = self._flushed_copy()
        if len(rows):
            twin._memory.learn(rows, times)
        return twin._memory

    def select(self, columns: Indices) -> None:
        """Keep these features, in this order, where -1 is a new one."""
        self._drain()
        self._memory.select(columns)
        rows, times = self._held()
        self._allocate()
        self.add(take_columns(rows, columns, np.nan), times, complete=False)

    def state(self) -> LearnerState:
        """What is stored, with only those rows that must wait for others."""
        twin, rows, times = self._flushed_copy()
        return LearnerState(memory_state(twin._memory), twin._learned, rows, times, twin._ragged)

    @classmethod
    def restore(cls, state: LearnerState, width: int) -> BlockLearner:
        learner = cls(restore_memory(state.memory, width), state.learned)
        check_shapes((len(state.rows), width), state.rows)
        check_shapes((len(state.rows),), state.times)
        if state.learned < 0 or (state.times is None) != (state.memory.clock is None):
            raise ValueError("its waiting rows do not fit its memory")
        times = None if state.times is None else as_times(state.times, len(state.rows))
        learner._ragged = state.ragged
        learner.add(state.rows, times, is_complete(state.rows, range(width)))
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockLearner.restore, (self.state(), self._width)

    def _flushed_copy(self) -> tuple[BlockLearner, Floats, Floats | None]:
        """A copy that has learned what it can of the waiting rows, and the rest of them."""
        twin = object.__new__(BlockLearner)
        vars(twin).update(vars(self), _memory=fork(self._memory))
        return twin, *self._held(twin._feed(*self._held(), 0, self._complete))

    def _allocate(self) -> None:
        memory, summary, scatter = self._memory, self._memory.summary, self._memory.template.scatter
        self._ragged |= bool((summary.seen != summary.weight).any())
        self._width = len(scatter.diagonal())
        if isinstance(scatter, LowRankScatter):
            self._exact, self._block = False, scatter.room
        else:
            self._exact, self._block = True, _clip(_BLOCK_VALUES // self._width, *_BLOCK_ROWS)
        self._forgets = not isinstance(memory, Decay) or memory.half_life < math.inf
        self._waiting = 0
        self._complete = True  # whether the waiting rows are known to lack nothing
        self._rows = np.empty((self._block, self._width))
        self._bytes = self._rows.data.cast("B")
        self._times = np.empty(self._block) if self._memory.clock else None

    def _hold(self, rows: Floats, times: Floats | None, complete: bool) -> None:
        if len(rows):
            part = slice(self._waiting, self._waiting + len(rows))
            copied(rows, self._rows[part])
            if self._times is not None:
                self._times[part] = times
            self._waiting, self._complete = part.stop, self._complete and complete

    def _held(self, start: int = 0) -> tuple[Floats, Floats | None]:
        part = slice(start, self._waiting)
        return self._rows[part], None if self._times is None else self._times[part]

    def _drain(self) -> None:
        if self._waiting:
            complete, (rows, times) = self._complete, self._held()
            self._waiting, self._complete = 0, True
            # An empty memory keeps its first summary, which under SVD would alias the buffer.
            done = self._feed(rows, times, 0, complete, scratch=self._learned > 0)
            self._hold(rows[done:], None if times is None else times[done:], complete)

    @single_threaded
    def _feed(
        self, rows: Floats, times: Floats | None, start: int, complete: bool, scratch: bool = False
    ) -> int:
        """Learn rows from `start` on, and say where those begin that must wait for others."""
        while start < len(rows):
            stop = start + self._cut(rows[start : start + _LONGEST * self._block], complete)
            if stop > len(rows):
                break
            if complete and not self._forgets:  # the common case, without a spare pass or copy
                self._memory.add(self._memory.template.of(rows[start:stop], scratch=scratch), None)
            else:
                self._memory.learn(rows[start:stop], None if times is None else times[start:stop])
            self._learned += stop - start
            start = stop
        return start

    def _cut(self, rows: Floats, complete: bool) -> int:
        """The size of the block that these rows begin."""
        if not self._exact:
            return self._block
        self._ragged = self._ragged or (not complete and has_gaps(rows[0]))
        if self._ragged:  # no more rows than have been learned, which must fill in their gaps
            bounds = _FILL_ROWS_FORGETTING if self._forgets else _FILL_ROWS
            return _clip(min(self._learned, self._block), *bounds)
        return len(rows) if complete else int(np.isnan(rows).argmax()) // self._width or len(rows)


def _clip(value: int, least: int, most: int) -> int:
    return max(least, min(value, most))
