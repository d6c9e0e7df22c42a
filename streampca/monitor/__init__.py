"""Anomaly scores, incidents and drift. `step.py` has the stages in order."""

from streampca.monitor.fleet import memory_per_key, pooled_model, process_by_key
from streampca.monitor.monitor import Monitor
from streampca.monitor.results import (
    Blame,
    Drift,
    DriftChange,
    DriftDetail,
    Incident,
    IncidentChange,
    Knowledge,
    Level,
)
from streampca.monitor.scores import Scores
from streampca.monitor.status import Status

__all__ = [
    "Blame",
    "Drift",
    "DriftChange",
    "DriftDetail",
    "Incident",
    "IncidentChange",
    "Knowledge",
    "Level",
    "Monitor",
    "Scores",
    "Status",
    "memory_per_key",
    "pooled_model",
    "process_by_key",
]
