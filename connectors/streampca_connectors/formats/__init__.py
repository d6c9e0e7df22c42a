"""Records as producers write them, turned into a `Batch` of events or into `Samples` of series."""

from streampca_connectors.formats.events.decoder import Decoder
from streampca_connectors.formats.metrics.decoder import SampleDecoder
from streampca_connectors.formats.metrics.samples import Catalogue, Samples
from streampca_connectors.formats.metrics.series import Series, selectors
from streampca_connectors.formats.settings import (
    METRIC_FORMATS,
    RECORD_KEY,
    EventSettings,
    FormatName,
    JoinSettings,
    RegistrySettings,
)
from streampca_connectors.formats.split import split_records
from streampca_connectors.formats.wires.base import MAX_RECORD_BYTES
from streampca_connectors.formats.wires.framing import Headers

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
    "SampleDecoder",
    "Samples",
    "Series",
    "decoder_for",
    "selectors",
    "split_records",
]


def decoder_for(settings: EventSettings) -> Decoder | SampleDecoder:
    """The decoder for a config: of samples if its records are to be joined, and else of events."""
    if settings.joining is None or not settings.features:  # for `Decoder` to refuse the latter
        return Decoder(settings)
    return SampleDecoder(settings)
