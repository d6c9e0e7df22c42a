"""Probes, metrics and the live page, served from snapshots on other threads."""
