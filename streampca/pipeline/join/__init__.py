"""Samples of separate series become one row for each key and step, by event time."""

from streampca.pipeline.join.join import Join, joined

__all__ = ["Join", "joined"]
