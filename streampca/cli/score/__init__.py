"""`streampca score`: a file through the same pipeline as a topic."""

import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from streampca.cli import options
from streampca.cli.score.request import Request, with_request
from streampca.errors import ConfigError


@with_request
def score(
    request: Request,
    format: Annotated[Literal["jsonl", "csv"], typer.Option(help="Of the records.")] = "jsonl",
    anomalies_only: Annotated[
        bool, typer.Option("--anomalies-only", help="Write only the flagged rows.")
    ] = False,
    incidents: Annotated[
        bool, typer.Option("--incidents", help="Write incident records in place of scores.")
    ] = False,
    keep: options.KeepOption = None,
    frozen: Annotated[
        bool, typer.Option("--frozen", help="With --from: score, and learn nothing.")
    ] = False,
    save_state: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Save the trained monitors, for --from or state.seed."),
    ] = None,
) -> None:
    """Score each row of a file or a pipe, and then learn it. Records go to stdout."""
    from streampca.cli.reading import say, write
    from streampca.cli.score import spreadsheet
    from streampca.cli.score.run import start
    from streampca.records import IncidentRecord, encode_lines, incident_record

    options.check_output(save_state, request.source)
    if frozen and not request.state:
        raise ConfigError("--frozen learns nothing, so it needs trained monitors: add --from STATE")
    with start(request, options.split_names(keep, "--keep") or ()) as run:
        header = True
        latest: dict[str, IncidentRecord] = {}
        # Records on the terminal would tear the bar.
        for scored in run.batches(frozen, bar=not sys.stdout.isatty()):
            found = scored.incident_records(run.origin)
            latest |= {record.id: record for record in found if request.report}
            if incidents:
                data = (
                    spreadsheet.incidents(found, header) if format == "csv" else encode_lines(found)
                )
            elif format == "csv":
                data = spreadsheet.scores(scored, run.origin, anomalies_only, header)
            else:
                data = encode_lines(scored.score_records(run.origin, anomalies_only))
            if not write(data) and not (request.report or save_state):
                return
            header = False

    say(*run.summary())
    if save_state:
        run.save(save_state)
        say(f"Wrote {save_state}")
    lasting = (
        incident_record(i, "updated", k or None, run.origin) for k, i in run.open_incidents()
    )
    run.write_report(chain(latest.values(), lasting))
