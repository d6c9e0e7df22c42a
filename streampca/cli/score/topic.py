"""A time range of a config's topics, read as its worker would read it, and with nothing written."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from streampca.cli.reading import progress, say
from streampca.errors import ConfigError
from streampca.records import Origin, pack_positions
from streampca.views.text import counted, printable
from streampca.worker.config import Config
from streampca.worker.gathering.merge import LaneBuffer, merge
from streampca.worker.gathering.rule import decide_gathering
from streampca.worker.inputs.decoding import RecordDecoder
from streampca.worker.inputs.start import moment
from streampca_connectors.batch import Batch
from streampca_connectors.errors import ConnectorError, Unavailable
from streampca_connectors.formats import Samples
from streampca_connectors.kafka import Cluster, Lane, MergedReader, Records

PATIENCE = 30.0  # seconds without a record
BUFFERED = 1_000_000  # events or samples over all partitions, at which those that are ahead pause


class TopicRange:
    def __init__(
        self, cluster: Cluster, config: Config, since: str | None, until: str | None
    ) -> None:
        topics = config.kafka.topics
        self.name, self.origin = ", ".join(topics), Origin(topics=topics)
        self._cluster, self._config = cluster, config
        self._decoder = RecordDecoder(config.events)
        self.features = self._decoder.features
        self._range = f"from {since or 'the start'} to {until or 'now'}"
        first, last = moment(since or "earliest", "--since"), moment(until or "latest", "--until")
        self._starts: dict[Lane, int] = {}
        self._ends: dict[Lane, int] = {}
        self.partitions = 0
        for topic in topics:
            starts, ends = cluster.offsets_at(topic, first), cluster.offsets_at(topic, last)
            self.partitions += len(starts)
            for lane in (Lane(topic, p) for p, start in starts.items() if start < ends[p]):
                self._starts[lane], self._ends[lane] = starts[lane.partition], ends[lane.partition]
        if not self._starts:
            raise ConfigError(f"{self.name} has no record {self._range}")
        self._rejects: Counter[str] = Counter()
        self._cause = ""

    def describe(self) -> list[str]:
        return [f"Topic {self.name}, {self._range}"]

    def notes(self) -> list[str]:
        return [f"Rejected {counted(n, 'record')} as {why}." for why, n in self._rejects.items()]

    def read(self, *, bar: bool = True) -> Iterator[Batch | Samples]:
        total = sum(self._ends.values()) - sum(self._starts.values())
        usable = 0
        with closing(MergedReader(self._cluster)) as reader:
            reader.seek(self._starts)

            def share() -> float:
                return sum(at - self._starts[n] for n, at in reader.positions.items()) / total

            pieces = self._merged(reader) if self._must_merge() else self._as_polled(reader)
            with progress(share, bar) as advance:
                for piece in filter(len, pieces):
                    usable += len(piece)
                    yield piece
                    advance()
        if not usable:
            raise ConnectorError(f"{self.name} has no usable event {self._range}{self._cause}")
        say(*self.notes())

    def _must_merge(self) -> bool:
        """Whether some key's events may be in more than one partition."""
        events = self._config.events
        if len(self._starts) == 1:
            return False
        if events.joining or not events.key_parts or len(self.origin.topics) > 1:
            return True
        if events.gather == "auto":
            return (
                decision := decide_gathering(self._config, self._cluster)
            ) is None or decision.gather
        return events.gather

    def _as_polled(self, reader: MergedReader) -> Iterator[Batch | Samples]:
        while self._unfinished(reader):
            yield from (self._decode(records) for records in self._poll(reader))

    def _merged(self, reader: MergedReader) -> Iterator[Batch | Samples]:
        buffers = {lane: LaneBuffer() for lane in self._starts}
        like: Batch | Samples | None = None

        def release(limit: float) -> Iterator[Batch | Samples]:
            if like is not None and (piece := merge(buffers.values(), limit, like)) is not None:
                yield piece

        while self._unfinished(reader):
            for records in self._poll(reader):
                piece = self._decode(records)
                if getattr(piece, "catalogue", None) is not getattr(like, "catalogue", None):
                    yield from release(math.inf)  # the codes of the samples held are out of date
                like = piece
                if len(piece):
                    buffers[Lane(records.topic, records.partition)].add(piece)
            lanes = self._unfinished(reader)
            limit = min((buffers[lane].frontier for lane in lanes), default=math.inf)
            yield from release(limit)
            room = BUFFERED // len(buffers)
            behind = {lane for lane in lanes if buffers[lane].frontier <= limit}
            reader.pause(lane for lane in lanes - behind if len(buffers[lane]) > room)
            reader.resume(behind | {lane for lane in lanes if len(buffers[lane]) < room // 2})

    def _unfinished(self, reader: MergedReader) -> set[Lane]:
        lanes = {lane for lane, at in reader.positions.items() if at < self._ends[lane]}
        reader.pause(self._ends.keys() - lanes)
        return lanes

    def _poll(self, reader: MergedReader) -> Iterator[Records]:
        """Wait until some partition has moved on, and give what lies in the range."""
        before, deadline = reader.positions, time.monotonic() + PATIENCE
        while not (arrived := reader.poll(0.1)) and reader.positions == before:
            if time.monotonic() > deadline:
                raise Unavailable(f"{self.name} has given no record for {PATIENCE:g} s")
        for item in arrived:
            if not isinstance(item, Records):
                say(
                    f"Records of {item.topic} partition {item.partition} expired before being read."
                )
            elif count := item.offsets.searchsorted(self._ends[Lane(item.topic, item.partition)]):
                yield item[:count]

    def _decode(self, records: Records) -> Batch | Samples:
        piece = self._decoder.decode(records)
        for reject in piece.rejects:
            self._rejects[reject.reason] += 1
            self._cause = f": {printable(reject.detail)}"
        topic, offsets = self.origin.topics.index(records.topic), records.offsets[piece.positions]
        return replace(piece, positions=pack_positions(topic, records.partition, offsets))
