"""The newest records of the input topics, for `init` and `check` to look at."""

from collections.abc import Sequence
from copy import replace
from statistics import median_low

import numpy as np

from streampca_connectors.batch import Batch
from streampca_connectors.files import CellSample
from streampca_connectors.files.sample import columns_of, ordinary, thinned
from streampca_connectors.formats import (
    RECORD_KEY,
    Decoder,
    EventSettings,
    FormatName,
    RegistrySettings,
    SampleDecoder,
    Samples,
)
from streampca_connectors.formats.sniff import sniff
from streampca_connectors.inference import has_enough_steps
from streampca_connectors.kafka import Cluster

FIRST = 2000  # records: enough for each of a few hundred keys to recur
# A fleet's series need many more, to recur a dozen times each. The sample grows up to these limits.
MOST_RECORDS = 250_000
MOST_SAMPLES = 2_000_000
_GROWTH = 5
_FIELD_BYTES = 16  # roughly, to tell how wide a record is


class TopicSample:
    def __init__(self, cluster: Cluster, topics: Sequence[str]) -> None:
        self._cluster, self._topics = cluster, topics
        self._held = 0
        self._fetch(FIRST)

    def __len__(self) -> int:
        return len(self._values)

    def cells(
        self, format: FormatName | None, registry: RegistrySettings | None
    ) -> tuple[FormatName, CellSample]:
        """The format, and the events as columns, with the records' own keys as one more."""
        usual = median_low(len(value or b"") for value in self._values)
        picked = thinned(range(len(self)), usual // _FIELD_BYTES)
        values, headers = ([each[at] for at in picked] for each in (self._values, self._headers))
        found = sniff(values, headers, registry, format)  # type: ignore[arg-type]
        firsts = ordinary(found.events)
        events = [*firsts.values(), *thinned(found.later, 1)]
        columns = columns_of(events)
        keys = [self._keys[picked[at]] for at in firsts]
        # As bytes' repr, so that numbered keys are not taken for a measurement.
        if any(keys) and not found.later:
            columns[RECORD_KEY] = [key and repr(key) for key in keys]
        return found.format, CellSample(columns, ["a record"] * len(events))

    def decode(self, events: EventSettings) -> Batch | Samples:
        """What a worker would make of the records."""
        if events.joining:
            return self.series(events)
        return Decoder(events).decode(self._values, self._headers, self._keys)

    def series(self, events: EventSettings) -> Samples:
        """Samples, from as many records as it takes for the series to recur."""
        while True:
            samples = SampleDecoder(events).decode(self._values, self._headers, self._keys)
            is_full = self._wanted >= MOST_RECORDS or _GROWTH * len(samples) > MOST_SAMPLES
            if is_full or self._is_whole or has_enough_steps(samples):
                stamped = self._times[samples.positions]
                return replace(
                    samples, times=np.where(np.isnan(samples.times), stamped, samples.times)
                )
            self._fetch(_GROWTH * self._wanted)

    def _fetch(self, count: int) -> None:
        """In the order of their timestamps, so that a counter rises whatever its partitions."""
        polls = [poll for topic in self._topics for poll in self._cluster.sample(topic, count)]
        times = np.concatenate([np.empty(0), *(poll.times() for poll in polls)])
        order = np.argsort(times, kind="stable").tolist()

        def merged[T](columns: list[Sequence[T]]) -> list[T]:
            cells = [cell for column in columns for cell in column]
            return [cells[at] for at in order]

        self._values = merged([poll.values for poll in polls])
        self._keys = merged([poll.keys() for poll in polls])
        self._headers = merged([poll.headers() for poll in polls])
        self._times = times[order]
        self._is_whole = count > FIRST and len(times) == self._held
        self._wanted, self._held = count, len(times)
