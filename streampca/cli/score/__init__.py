"""`streampca score`: a file through the same monitors as a topic."""

import math
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from streampca.cli import options

_MODEL = "The monitor (SPAN: a number of rows, or a duration such as 6h)"


def _span(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="SPAN", help=text, rich_help_panel=_MODEL)  # type: ignore[no-any-return]


def score(
    file: options.FileArgument,
    features: options.FeaturesOption = None,
    key: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="One monitor for each value.")
    ] = None,
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="Each row's time.")] = None,
    format: Annotated[Literal["jsonl", "csv"], typer.Option(help="Of the scores.")] = "jsonl",
    anomalies_only: Annotated[
        bool, typer.Option("--anomalies-only", help="Write only the flagged rows.")
    ] = False,
    report: options.ReportOption = None,
    save_state: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Save the trained monitors, for a worker's state.seed."),
    ] = None,
    max_keys: Annotated[int, typer.Option(min=1, help="Stop if there are more keys.")] = 10_000,
    components: options.ComponentsOption = "0.9",
    solver: options.SolverOption = "auto",
    standardize: Annotated[
        bool, typer.Option(help="Give every column the same variance.", rich_help_panel=_MODEL)
    ] = True,
    alarm_rate: Annotated[
        float, typer.Option(help="The share of normal rows to flag.", rich_help_panel=_MODEL)
    ] = 0.01,
    half_life: Annotated[str, _span("How fast to forget; inf never does.")] = "auto",
    window: Annotated[str | None, _span("Remember only this much.")] = None,
    quarantine: Annotated[str, _span("How long an incident waits to be learned.")] = "auto",
    decimal: options.DecimalOption = None,
    dates: options.DatesOption = None,
    header: options.HeaderOption = None,
    encoding: options.EncodingOption = "utf-8-sig",
) -> None:
    """Score each row of a file or a pipe, and then learn it. Scores go to stdout."""
    from streampca.cli.reading import open_input, say, write
    from streampca.cli.score.monitors import Scorer
    from streampca.cli.score.spreadsheet import HEADER, encode_score_rows
    from streampca.pipeline import joined
    from streampca.records import encode_score_lines
    from streampca.views.history import History
    from streampca_connectors.files import Conventions

    options.check_output(report, file)
    options.check_output(save_state, file)
    settings = {
        "n_components": options.component_count(components),
        "standardize": standardize,
        "half_life": options.span(half_life),
        "window": window and options.span(window),
        "alarm_rate": alarm_rate,
        "quarantine": options.span(quarantine),
        "solver": solver,
    }
    asked, history = options.overrides(features, key, time), History(math.inf)
    encode, start = (encode_score_rows, HEADER) if format == "csv" else (encode_score_lines, b"")
    conventions = Conventions(encoding, header, decimal, dates)
    with open_input(file, conventions, asked, prepare=False) as table:
        timed = bool(table.events.time or table.events.joining)
        scorer = Scorer(table.features, settings, max_keys, timed=timed)
        bar = not sys.stdout.isatty()  # records on the terminal would tear it
        for batch in joined(table.read(bar=bar), table.events, table.features):
            scores = scorer.process(batch)
            if report:
                history.record(scores, batch.keys, batch.times)
            records = encode(
                scores,
                batch.positions,
                times=batch.times,
                keys=batch.keys,
                anomalies_only=anomalies_only,
            )
            if not write(start + records) and not (report or save_state):
                return
            start = b""

    say(*scorer.summary())
    if save_state:
        from streampca.worker.seed import save_seed

        save_seed(save_state, scorer.monitors)
        say(f"Wrote {save_state}")
    if report:
        from streampca.views.report import score_report

        notes = [*table.describe(), *table.notes()]
        page = score_report(history, scorer.monitors, title=Path(table.name).name, notes=notes)
        report.write_text(page, encoding="utf-8", errors="replace")
        say(f"Wrote {report}")
