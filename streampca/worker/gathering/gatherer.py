"""Reading every input partition as one stream, and joining it into rows."""

import logging
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from streampca.records import pack_positions, unpack_positions
from streampca.state.checkpoint import Gathering, LanePosition
from streampca.worker.checkpoints.schedule import Timer
from streampca.worker.context import Context
from streampca.worker.gathering.merge import NEIGHBOURS, LaneBuffer, merge
from streampca.worker.inputs.sources import POLL_VALUES
from streampca.worker.inputs.topic import Waiting
from streampca.worker.outputs.records import Outputs
from streampca.worker.partition import start_join
from streampca_connectors.batch import Batch
from streampca_connectors.formats import Samples
from streampca_connectors.kafka import Lane, MergedReader, Records
from streampca_connectors.kafka.types import POLL_RECORDS

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5  # between looks at where the partitions end
# Writes to different partitions become visible at different moments, so a record waits this many
# ticks for earlier ones that may be on their way.
SETTLE_TICKS = 2
STALL_TICKS = 30  # after which a partition that has records and gives none is passed over
BUFFER_VALUES = 8_000_000  # over all partitions: 64 MB of float64
UNKNOWN = -1  # the end of a partition before the first tick
SAMPLE_VALUES = 4  # the columns of one sample beside its value


@dataclass(slots=True)
class _Lane:
    """One input partition."""

    base: int  # its offset 0, as a packed position
    read: int | None = None  # the next offset to decode
    topic_id: str | None = None
    buffer: LaneBuffer = field(default_factory=LaneBuffer)
    # Its end at the last few ticks. The records before the oldest of them have settled.
    ends: deque[int] = field(default_factory=lambda: deque([UNKNOWN], SETTLE_TICKS + 1))
    idle_ticks: int = 0
    paused: bool = False

    @property
    def position(self) -> int | None:
        """The first offset that has not been passed on."""
        return unpack_positions(self.buffer.first_position)[2] if len(self.buffer) else self.read

    @property
    def is_awaited(self) -> bool:
        """Whether it has unread records, which may belong before what the others hold."""
        return (self.read or 0) < self.ends[-1] and self.idle_ticks < STALL_TICKS

    @property
    def is_behind(self) -> bool:
        """Whether it has settled records that are unread."""
        return (self.read or 0) < self.ends[0] and self.idle_ticks < STALL_TICKS

    @property
    def holds_settled(self) -> bool:
        """Whether it may have settled records that have not been passed on."""
        held = len(self.buffer) > 0 and (self.position or 0) < self.ends[0]
        return held or self.is_behind or self.ends[0] == UNKNOWN


class Gatherer:
    """Always goes on with the partition that is furthest behind in event time.

    Its `state` covers exactly the rows that it has given, so the two must be stored together.
    """

    def __init__(self, context: Context, outputs: Outputs, stored: Gathering | None) -> None:
        self._context = context
        self._outputs = outputs
        self._topics = {topic.name: topic for topic in context.metadata.inputs}
        self._lanes: dict[Lane, _Lane] = {}
        self._like: Batch | Samples | None = None  # the last piece that was decoded
        self._ticks, self._overdue = Timer(TICK_SECONDS), Timer(TICK_SECONDS)
        self.join = start_join(context, stored.join if stored else None)
        width = SAMPLE_VALUES if self.join else len(context.factory.features) + SAMPLE_VALUES
        self._room = BUFFER_VALUES // width
        self._poll_limit = min(POLL_RECORDS, POLL_VALUES // width)
        self.busy = False
        self.behind = True  # whether it is reading a backlog
        self.finished = False  # whether it has given every row up to `Context.ends`
        for each in stored.lanes if stored else ():
            lane = self._lane(Lane(each.topic, each.partition))
            lane.read, lane.topic_id = each.position, each.topic_id
        self._reader = MergedReader(context.cluster)
        self._locate()

    def poll(self) -> Iterator[Batch]:
        """The rows that are finished, if any."""
        if self.finished:
            return
        polled = self._reader.poll(0, self._poll_limit)
        arrived = [item for item in polled if isinstance(item, Records)]
        try:
            for records in arrived:
                yield from self._take_in(records)
            if len(arrived) < len(polled):
                self._refresh()
                yield from self._relocate()
        except Waiting:
            self._seek()
            raise
        for name, position in self._reader.positions.items():
            self._lanes[name].read = position  # also past transaction markers
        if self._ticks.rang():
            self._refresh()
            yield from self._relocate() if self._is_misplaced() else ()
            self._tick(had_time=sum(map(len, arrived)) < self._poll_limit // 2)
        buffered = self._buffered
        yield from self._release(self._limit())
        self._throttle()
        self.busy = bool(polled) or self._buffered < buffered
        yield from self._close_rows()

    def state(self) -> Gathering:
        lanes = (
            LanePosition(*name, lane.topic_id, lane.position)
            for name, lane in self._lanes.items()
            if lane.position is not None
        )
        return Gathering(tuple(lanes), self.join.to_bytes() if self.join else None)

    def positions(self) -> dict[Lane, int]:
        return {name: lane.position or 0 for name, lane in self._lanes.items()}

    def lags(self) -> dict[tuple[str, int], int]:
        return {
            name: max(lane.ends[-1] - (lane.read or 0), 0) for name, lane in self._lanes.items()
        }

    def close(self) -> None:
        self._reader.close()

    @property
    def _buffered(self) -> int:
        return sum(len(lane.buffer) for lane in self._lanes.values())

    @property
    def _capacity(self) -> int:
        """The entries that one lane may hold before its reading pauses."""
        return max(self._room // len(self._lanes), 8 * NEIGHBOURS)

    def _take_in(self, records: Records) -> Iterator[Batch]:
        lane = self._lanes[Lane(records.topic, records.partition)]
        piece = self._context.decoder.decode(records)
        self._outputs.set_aside(records, piece)
        if getattr(piece, "catalogue", None) is not getattr(self._like, "catalogue", None):
            yield from self._release(math.inf)  # the codes of the samples held mean nothing now
        self._like = piece
        if len(piece):
            lane.buffer.add(replace(piece, positions=lane.base + records.offsets[piece.positions]))
        lane.read, lane.idle_ticks = records.end, 0

    def _refresh(self) -> None:
        for topic in self._topics.values():
            topic.refresh()

    def _relocate(self) -> Iterator[Batch]:
        yield from self._release(math.inf)
        self._locate()

    def _tick(self, had_time: bool) -> None:
        """Note where the partitions end. A reader without time to spare blames none of them."""
        for name, lane in self._lanes.items():
            marks = self._topics[name.topic].marks.get(name.partition)
            if self._context.ends is None:
                lane.ends.append(marks.high if marks else 0)
            unread = (lane.read or 0) < lane.ends[-1] and not lane.paused
            lane.idle_ticks = lane.idle_ticks + had_time if unread else 0
            if lane.idle_ticks == STALL_TICKS and had_time:
                log.warning("gathering goes on without %s partition %d, which gives nothing", *name)

    def _limit(self) -> float:
        """The place up to which the partitions can be merged now."""
        lanes = self._lanes.values()
        settled = max(lane.buffer.last_place_before(lane.base + lane.ends[0]) for lane in lanes)
        frontiers = (lane.buffer.frontier for lane in lanes if lane.is_awaited)
        portions = (
            lane.buffer.place(self._capacity // 8) for lane in lanes
        )  # keep each turn short
        return min(settled, *frontiers, *portions)

    def _release(self, limit: float) -> Iterator[Batch]:
        buffers = [lane.buffer for lane in self._lanes.values()]
        if self._like is None or (piece := merge(buffers, limit, self._like)) is None:
            return
        self._context.counters.totals.gathered += len(piece)
        if not isinstance(piece, Samples):
            yield piece
        elif self.join:
            yield self.join.add(piece)

    def _throttle(self) -> None:
        """A pause throws away what was prefetched, so it lasts until the lane is half empty."""
        for name, lane in self._lanes.items():
            if lane.paused != (len(lane.buffer) > self._capacity // (2 if lane.paused else 1)):
                (self._reader.resume if lane.paused else self._reader.pause)([name])
                lane.paused = not lane.paused

    def _close_rows(self) -> Iterator[Batch]:
        """Give the rows for which no more samples can be expected."""
        lanes = self._lanes.values()
        if self._context.ends is not None:
            if all((lane.position or 0) >= lane.ends[0] for lane in lanes):
                yield from self._release(math.inf)
                yield from [self.join.flush()] if self.join else ()
                self.finished, self.behind, self.busy = True, False, False
        elif any(lane.holds_settled for lane in lanes):
            self.behind |= any(lane.is_behind for lane in lanes)
        else:
            self.behind = False
            if self.join and self._overdue.rang():
                yield self.join.flush_overdue()

    def _lane(self, name: Lane) -> _Lane:
        if name not in self._lanes:
            base = pack_positions(list(self._topics).index(name.topic), name.partition, np.array(0))
            start = self._context.plan.starts.get(name.topic, {}).get(name.partition)
            self._lanes[name] = _Lane(int(base), start)
            if self._context.ends is not None:
                self._lanes[name].ends[0] = self._context.ends.get(name, 0)
        return self._lanes[name]

    def _is_misplaced(self) -> bool:
        """Whether a partition has no place in its topic as it is now, and one can be found."""
        return any(
            lane is None or lane.read is None or topic.was_recreated(lane.topic_id)
            for topic in self._topics.values()
            for number in filter(topic.answers, range(topic.partitions))
            for lane in [self._lanes.get(Lane(topic.name, number))]
        )

    def _locate(self) -> None:
        """Call it only while the buffers are empty."""
        for topic in self._topics.values():
            for number in range(topic.partitions):
                lane = self._lane(Lane(topic.name, number))
                found = topic.locate(number, lane.read, lane.topic_id)
                lane.read, lane.topic_id = found.position, found.topic_id
                self._context.counters.located(found)
        self._seek()

    def _seek(self) -> None:
        for lane in self._lanes.values():
            lane.paused = False
        self._reader.seek(
            {n: lane.read for n, lane in self._lanes.items() if lane.read is not None}
        )
