"""Snapshots of a worker that has incidents open."""

from dataclasses import replace

from streampca.monitor.results import Blame, Incident
from streampca.records import incident_record
from tests.support import snapshots


def record(key, kind="unusual", start=0.0, feature="cpu", frozen=False, backlog=False):
    blame = () if kind == "silent" else (Blame(feature, 1.0, 9.0, 1.0, 1.0),)
    incident = Incident(1, kind, start, start, blame=blame, frozen=frozen)
    return incident_record(incident, "opened", key, backlog=backlog)


def having(snapshot, *records):
    silent = frozenset(each.key for each in records if each.kind == "silent")
    return replace(snapshot, incidents=records, silent=silent)


def troubled():
    """A worker that has a sample of every metric."""
    names = snapshots.ODD_NAMES
    worker = replace(snapshots.troubled(), partition_count=1, inputs={("events", 0): 5})
    return having(worker, record(names[2], feature=names[0]), record(names[3], "silent"))
