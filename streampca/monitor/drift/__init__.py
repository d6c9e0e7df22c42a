"""Drift: a lasting difference from the reference, in the whole stream or in a part of it."""
