"""The one way from a source's samples or rows to records, for the worker and the commands alike.

Samples -> Join -> Batch -> Pipeline (admit keys, prepare features, run monitors) -> Scored
"""

from streampca.pipeline.factory import MonitorFactory, pooled_model
from streampca.pipeline.join import Join, joined
from streampca.pipeline.keys import KEY_LIMIT, UNKEYED
from streampca.pipeline.pipeline import Pipeline
from streampca.pipeline.scored import Scored
from streampca.pipeline.units import Units, model_record, shown_model

__all__ = [
    "KEY_LIMIT",
    "UNKEYED",
    "Join",
    "MonitorFactory",
    "Pipeline",
    "Scored",
    "Units",
    "joined",
    "model_record",
    "pooled_model",
    "shown_model",
]
