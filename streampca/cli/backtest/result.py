"""A backtest's figures. `--json` prints them as they are."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Self, get_args

from msgspec import Struct

from streampca.cli.backtest.faults import Fault, Spans
from streampca.cli.score.run import ScoringRun
from streampca.monitor.results import Incident, Sensitivity
from streampca.records import IncidentRecord, incident_record


class Figures(Struct, omit_defaults=True):
    """For one sensitivity. The last four need known faults."""

    pages: int
    pages_per_key_week: float  # NaN without times
    caught: int | None = None
    missed: int | None = None
    false: int | None = None
    delay: float | None = None  # the median, in seconds, or in rows without times


class FaultOutcome(Struct):
    """What became of a known fault."""

    key: str | None
    start: float
    end: float
    incidents: list[str]  # the ids of those that overlap it
    delay: float | None  # from its start to the first page; None if it was missed


class BacktestResult(Struct):
    rows: int
    keys: int
    key_weeks: float | None
    sensitivity: str  # of `incidents` and `faults`
    sensitivities: dict[str, Figures]
    incidents: list[IncidentRecord]
    faults: list[FaultOutcome] | None

    @classmethod
    def of(
        cls,
        run: ScoringRun,
        incidents: Sequence[tuple[str, Incident]],
        spans: Spans,
        faults: Sequence[Fault] | None,
    ) -> Self:
        """From each key's incidents at the highest sensitivity."""
        weeks, figures, listed = spans.key_weeks or None, {}, {}
        for level in get_args(Sensitivity.__value__):
            records = [
                incident_record(
                    at, "opened" if at.end is None else "closed", key or None, run.origin
                )
                for key, incident in incidents
                if (at := incident.at(level))
            ]
            records.sort(key=lambda record: record.opened)
            figures[level] = Figures(len(records), len(records) / (weeks or math.nan))
            outcomes = None if faults is None else _judge(records, faults, figures[level])
            listed[level] = records, outcomes
        keys = len(run.pipeline.monitors)
        return cls(run.rows, keys, weeks, run.sensitivity, figures, *listed[run.sensitivity])


def _judge(
    records: Sequence[IncidentRecord], faults: Sequence[Fault], figures: Figures
) -> list[FaultOutcome]:
    """A fault is caught if an incident of its key overlaps it. Any other incident is false."""
    by_key = defaultdict(list)
    for record in records:
        by_key[record.key].append(record)
    outcomes = []
    for fault in faults:
        found = [record for record in by_key[fault.key] if _overlap(record, fault)]
        delay = max(found[0].opened - fault.start, 0) if found else None
        outcomes.append(
            FaultOutcome(fault.key, fault.start, fault.end, [r.id for r in found], delay)
        )
    delays = [outcome.delay for outcome in outcomes if outcome.delay is not None]
    figures.caught, figures.missed = len(delays), len(outcomes) - len(delays)
    figures.false = len(records) - len({id for outcome in outcomes for id in outcome.incidents})
    figures.delay = statistics.median(delays) if delays else math.nan
    return outcomes


def _overlap(record: IncidentRecord, fault: Fault) -> bool:
    # In an export with the newest row first, an incident ends before it starts.
    first, last = sorted((record.start, math.inf if record.end is None else record.end))
    return first <= fault.end and fault.start <= last
