"""Whether a topic must be gathered, judged from a sample of its events.

Gathering is always right, and costs a second topic and a second of delay. Scoring each partition
where it is gives wrong answers if a key is spread. So only good evidence turns gathering off.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streampca.worker.config import Config
from streampca.worker.inputs.decoding import RecordDecoder
from streampca_connectors.formats import RECORD_KEY, Samples
from streampca_connectors.kafka import Cluster, Records

SAMPLED_RECORDS = 2000
DECODED_BYTES = 4 << 20  # of those, since one record may hold thousands of samples
ENOUGH_EVENTS = 200  # to trust that record keys which differ from the events' keys follow them
EVENTS_PER_KEY = 3  # a key that was seen once had no chance to show up in two partitions


class KeySample(NamedTuple):
    """Where one event was found."""

    partition: int
    key: str
    record_key: bytes | None


class GatherDecision(NamedTuple):
    gather: bool
    reason: str
    certain: bool = True  # False if it gathers only to be safe


def judge(samples: Iterable[KeySample], partitions: int) -> GatherDecision:
    """Judge a keyed topic with this many partitions.

    >>> judge([KeySample(0, "web-1", None), KeySample(5, "web-1", None)], partitions=8).reason
    '1 of 1 sampled keys are in more than one partition'
    """
    if partitions == 1:
        return GatherDecision(False, "the topic has one partition")
    events = list(samples)
    places: dict[str, set[int]] = defaultdict(set)
    record_keys: dict[str, set[bytes | None]] = defaultdict(set)
    for partition, key, record_key in events:
        places[key].add(partition)
        record_keys[key].add(record_key)
    if spread := sum(len(found) > 1 for found in places.values()):
        reason = f"{spread} of {len(places)} sampled keys are in more than one partition"
        return GatherDecision(True, reason)
    if events and all(found == {key.encode()} for key, found in record_keys.items()):
        return GatherDecision(False, "the records are keyed by events.key")
    repeated = len(events) >= max(ENOUGH_EVENTS, EVENTS_PER_KEY * len(places))
    if repeated and all(len(found) == 1 and None not in found for found in record_keys.values()):
        return GatherDecision(False, "all the records of a key have one record key")
    # Without record keys, a producer may stay with one partition for longer than any sample.
    return GatherDecision(True, "no record key holds each key in one partition", certain=False)


def decide_gathering(config: Config, cluster: Cluster) -> GatherDecision | None:
    """Judge a config's input from its newest events. None if that takes events and it has none."""
    events, (topic, *others) = config.events, config.kafka.topics
    if others:
        return GatherDecision(True, "there are several input topics")
    if (layout := cluster.layout(topic)) is None:
        return None
    if layout.partitions == 1:
        return judge((), 1)
    if not events.key_parts:
        ordered = bool(events.joining or events.rates)
        return GatherDecision(
            ordered, "joins and rates need one order" if ordered else "there is no key"
        )
    if events.key_parts == (RECORD_KEY,):
        return GatherDecision(False, "the records are keyed by events.key")
    if not (sample := cluster.sample(topic, SAMPLED_RECORDS)):
        return None
    decoder = RecordDecoder(events)
    size = sum(len(value or b"") for records in sample for value in records.values)
    share = DECODED_BYTES / max(size, DECODED_BYTES)
    newest = (records[-math.ceil(share * len(records)) :] for records in sample)
    found = (each for records in newest for each in _key_samples(records, decoder))
    return judge(found, layout.partitions)


def _key_samples(records: Records, decoder: RecordDecoder) -> Iterator[KeySample]:
    decoded, record_keys = decoder.decode(records), records.keys()
    if isinstance(decoded, Samples):
        keys = [decoded.catalogue.keys[code] for code in decoded.codes.tolist()]
    else:
        keys = decoded.keys or []
    for key, position in zip(keys, decoded.positions.tolist(), strict=False):
        yield KeySample(records.partition, key, record_keys[position])
