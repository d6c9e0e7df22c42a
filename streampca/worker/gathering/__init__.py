"""Bringing each key's events together, when they are spread over partitions or topics."""
