"""From Kafka records to rows or samples that each have a time."""

from dataclasses import replace

import numpy as np

from streampca.worker.inputs.topic import Waiting
from streampca_connectors.batch import Batch, Reject
from streampca_connectors.errors import Unavailable
from streampca_connectors.formats import EventSettings, Samples, decoder_for
from streampca_connectors.kafka import Records
from streampca_connectors.values import MAX_TIME

NO_TIME = "bad_time", "the record has no usable timestamp: set events.time"


class RecordDecoder:
    def __init__(self, settings: EventSettings) -> None:
        self._decoder = decoder_for(settings)
        self._uses_record_key = settings.uses_record_key
        self.features = self._decoder.features

    def decode(self, records: Records) -> Batch | Samples:
        """An event without a time gets its record's. Raises `Waiting` while a registry is down."""
        headers = records.headers() if self._decoder.needs_headers else None
        keys = records.keys() if self._uses_record_key else None
        try:
            decoded = self._decoder.decode(records.values, headers, keys)
        except Unavailable as error:
            raise Waiting(str(error)) from error
        if decoded.times is not None and not np.isnan(decoded.times).any():
            return decoded
        times = records.times()[decoded.positions]
        if decoded.times is not None:
            times = np.where(np.isnan(decoded.times), times, decoded.times)
        usable = (times >= 0) & (times < MAX_TIME)
        unusable = np.unique(decoded.positions[~usable]).tolist()
        rejects = sorted([*decoded.rejects, *(Reject(each, *NO_TIME) for each in unusable)])
        decoded = replace(decoded, times=times, rejects=rejects)
        return decoded.take(usable) if unusable else decoded
