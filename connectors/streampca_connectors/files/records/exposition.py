"""Prometheus's text format and OpenMetrics, as the records that its Kafka adapter would send."""

import json
import re
from collections.abc import Iterator

from prometheus_client.parser import text_string_to_metric_families

from streampca_connectors.files.records import Block

MARK = re.compile(r'^(# TYPE \S+ [a-z]+|[\w:]*\{\w+=".*\} \S+ [\d.]+)$', re.MULTILINE)

_EXEMPLAR = re.compile(r" # \{.*")


def as_samples(blocks: Iterator[Block]) -> Iterator[Block]:
    for records, lines in blocks:
        kept = [at for at, record in enumerate(records) if not record.startswith(b"#")]
        yield Block([_sample(records[at]) for at in kept], [lines[at] for at in kept])


def _sample(line: bytes) -> bytes:
    """A line that is no sample stays as it is, for the decoder to reject."""
    try:
        (family,) = text_string_to_metric_families(_EXEMPLAR.sub("", line.decode()))
        (sample,) = family.samples
    except ValueError, IndexError:
        return line
    # The parser takes times for milliseconds, and OpenMetrics has seconds: their size tells which.
    time = None if sample.timestamp is None else round(1000 * float(sample.timestamp), 3)
    fields = {"name": sample.name, "labels": sample.labels, "value": str(sample.value)}
    return json.dumps(fields | {"timestamp": time}).encode()
