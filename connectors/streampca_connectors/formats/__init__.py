"""Records as producers write them, turned into a `Batch` of events or into `Samples` of series."""

from streampca_connectors.formats.avro import Headers
from streampca_connectors.formats.decoder import Decoder
from streampca_connectors.formats.metrics.samples import Catalogue, Samples
from streampca_connectors.formats.metrics.series import Series, selectors
from streampca_connectors.formats.readers import MAX_RECORD_BYTES
from streampca_connectors.formats.settings import (
    METRIC_FORMATS,
    RECORD_KEY,
    EventSettings,
    FormatName,
    JoinSettings,
    RegistrySettings,
)

__all__ = [
    "MAX_RECORD_BYTES",
    "METRIC_FORMATS",
    "RECORD_KEY",
    "Catalogue",
    "Decoder",
    "EventSettings",
    "FormatName",
    "Headers",
    "JoinSettings",
    "RegistrySettings",
    "Samples",
    "Series",
    "selectors",
]
