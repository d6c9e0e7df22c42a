"""What each command does to one partition."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from streampca.errors import ConfigError, StateError
from streampca.monitor.results import Incident
from streampca.records import incident_id
from streampca.state.control import Payload
from streampca.worker.context import Context
from streampca.worker.control.payload import Payloads
from streampca.worker.control.protocol import Command, Period
from streampca.worker.outputs.records import Outputs
from streampca.worker.partition import Partition
from streampca.worker.status.snapshot import UNKEYED

log = logging.getLogger(__name__)

SUGGESTED_INCIDENTS = 3


class Effect(NamedTuple):
    keys: Sequence[str] = ()  # that the command reached
    problem: str | None = None
    accepted: Period | None = None


class Effects:
    def __init__(self, context: Context, outputs: Outputs) -> None:
        self._context = context
        self._outputs = outputs
        self.payloads = Payloads(context.cluster, context.config.topic("control"), context.pulse)

    def apply(self, command: Command, offset: int, partition: Partition) -> Effect:
        held = partition.monitors.keys()
        keys = list(held if command.key is None else held & {command.key})
        match command:
            case Command(command="freeze", until=float(until)):
                freezes = partition.control.freezes.added(command.key, command.time, until)
                partition.control = replace(partition.control, freezes=freezes)
            case Command(command="rebaseline"):
                for key in keys:
                    self._rebaseline(partition, key)
            case Command(command="accept"):
                return self._accept(command, partition)
            case Command(command="restore", id=str(id), payload=int(first)):
                return self._restore(Payload(id, command.key, first, offset), partition)
        return Effect(keys)

    def waiting(self, partition: Partition, key: str) -> bytes | None:
        """The monitor that a restore has for a key that the partition does not hold yet."""
        if file := self.payloads.find(partition.control.restores, key):
            saved = file.monitor(key, partition.number, self._context.partition_count)
            try:
                self._context.factory.load(saved)
                return saved
            except (ConfigError, StateError) as error:  # the config has changed since
                log.warning("%r starts afresh, as its restored monitor is unfit: %s", key, error)
        return None

    def _rebaseline(self, partition: Partition, key: str) -> None:
        partition.mark_changed(key)
        monitor = partition.monitors[key]
        was_open = monitor.status.incident
        self._outputs.drift(partition, key, monitor.rebaseline())
        if was_open and not monitor.status.incident:
            self._outputs.incident(partition, key, "closed", monitor.incidents[-1])
        self._context.pulse()

    def _accept(self, command: Command, partition: Partition) -> Effect:
        key = command.key or UNKEYED
        if (monitor := partition.monitors.get(key)) is None:
            return Effect()
        if not (incidents := named_incidents(command, partition)):
            latest = monitor.incidents[::-1][:SUGGESTED_INCIDENTS]
            ids = ", ".join(incident_id(key, each.kind, each.start) for each in latest)
            return Effect(problem=f"Its latest: {ids}." if ids else "It has had none.")
        partition.mark_changed(key)
        for incident in incidents:
            if incident.outcome != "accepted":
                self._outputs.incident(partition, key, "closed", monitor.accept(incident.id))
        return Effect([key], accepted=(incidents[0].start, incidents[0].end))

    def _restore(self, payload: Payload, partition: Partition) -> Effect:
        """Replace the keys held now. Only its first event shows which partition another is in."""
        file = self.payloads.get(payload)
        if not file.monitors:
            return Effect(problem="the state file is no longer whole in the control topic")
        restores = (*partition.control.restores, payload)
        partition.control = replace(partition.control, restores=restores)
        restored, problem = [], None
        for key in partition.monitors.keys() & file.monitors.keys():
            saved = file.monitor(key, partition.number, self._context.partition_count)
            try:
                self._outputs.put(partition, key, saved)
                restored.append(key)
            except (ConfigError, StateError) as error:  # the sender's config is not this one
                problem = f"{key!r} was left as it was: {error}"
            self._context.pulse()
        return Effect(restored, problem)


def named_incidents(command: Command, partition: Partition) -> list[Incident]:
    """Those of the partition's incidents that an `accept` is about."""
    key = command.key or UNKEYED
    incidents = partition.monitors[key].incidents if key in partition.monitors else []
    if command.during is None:
        return [i for i in incidents if incident_id(key, i.kind, i.start) == command.incident]
    start, end = command.during
    return [i for i in incidents if i.start <= (end or math.inf) and start <= (i.end or math.inf)]
