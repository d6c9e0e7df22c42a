"""`streampca backtest`: what the monitors would have said about the past."""

from pathlib import Path
from typing import Annotated

import typer

from streampca.cli.score.request import Request, with_request


@with_request
def backtest(
    request: Request,
    label: Annotated[
        str | None,
        typer.Option(
            "--label",
            "--labels",
            metavar="COLUMN|FILE",
            help="Known faults: a column that marks their rows, or a file of key, start and end.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """List the incidents in a file or a topic's past, and the pages at each sensitivity."""
    from streampca.cli.backtest import display
    from streampca.cli.backtest.faults import LabelColumn, Spans, read_faults, within
    from streampca.cli.backtest.result import BacktestResult
    from streampca.cli.reading import say, write
    from streampca.cli.score.run import start
    from streampca.errors import ConfigError
    from streampca.monitor import Incident
    from streampca.records import encode

    listed = read_faults(Path(label)) if label and Path(label).is_file() else None
    column = LabelColumn(label) if label and listed is None else None
    spans = Spans()
    found: dict[tuple[str, str, float], Incident] = {}  # the latest word on each
    # What is learned does not depend on the sensitivity, so the highest one finds all incidents.
    with start(request, [column.name] if column else (), sensitivity="high") as run:
        if listed is not None and not run.timed:
            raise ConfigError(f"{label} gives times, so the rows need them too: add --time")
        for scored in run.batches():
            spans.add(scored)
            if column:
                column.add(scored)
            found |= {
                (scored.key(row), incident.kind, incident.start): incident
                for row, _, incident in scored.incident_changes
            }
    found |= {(key, each.kind, each.start): each for key, each in run.open_incidents()}
    say(*run.summary(incidents=False))

    faults = column.faults(run) if column else None if listed is None else within(listed, spans)
    incidents = [(key, incident) for (key, *_), incident in found.items()]
    result = BacktestResult.of(run, incidents, spans, faults)
    write(encode(result) + b"\n" if as_json else display.as_text(result, run).encode())
    periods = column.periods() if column else [(f.key or "", f.start, f.end) for f in faults or ()]
    run.write_report(result.incidents, facts=display.facts(result, run), labels=periods)
