"""`streampca transform`: a file's rows as coordinates on a saved model's components."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from streampca.cli import options


def transform(
    file: options.FileArgument,
    model: Annotated[
        Path,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Model records, as from fit --json or the models topic, or a state file.",
        ),
    ],
    format: Annotated[Literal["jsonl", "csv"], typer.Option(help="Of the output.")] = "jsonl",
    keep: options.KeepOption = None,
    key: options.KeyOption = None,
    time: options.TimeOption = None,
    metric: options.MetricOption = None,
    every: options.EveryOption = None,
    where: options.WhereOption = None,
    decimal: options.DecimalOption = None,
    dates: options.DatesOption = None,
    header: options.HeaderOption = None,
    encoding: options.EncodingOption = "utf-8-sig",
) -> None:
    """Project each row of a file onto a model's components. Rows go to stdout."""
    import sys
    from copy import replace

    import polars as pl

    from streampca.cli.reading import say, write
    from streampca.cli.score import spreadsheet
    from streampca.cli.score.sources import open_like
    from streampca.cli.transform.models import load_models
    from streampca.model import coordinate_names
    from streampca.pipeline import joined
    from streampca.pipeline.projection import Projection
    from streampca.views.text import counted
    from streampca_connectors.files import Conventions
    from streampca_connectors.files.names import listed

    models = load_models(model)
    features = next(iter(models.values())).features
    asked = options.overrides(key=key, time=time, metric=metric, every=every, where=where)
    asked = replace(asked, keep=options.split_names(keep, "--keep") or ())
    conventions = Conventions(encoding, header, decimal, dates)
    with open_like(file, conventions, asked, features) as (source, events):
        projection = Projection(models, events, source.features)
        pieces = source.read(bar=not sys.stdout.isatty())
        for number, batch in enumerate(joined(pieces, events, source.features)):
            coordinates = projection.transform(batch)
            keys = spreadsheet.as_text(batch.keys) if format == "csv" else batch.keys
            place = {"offset": batch.positions, "key": keys, "time": batch.times}
            frame = pl.DataFrame(
                {name: column for name, column in place.items() if column is not None}
                | dict(zip(coordinate_names(coordinates.shape[1]), coordinates.T, strict=True))
            )
            kept = {field: batch.texts[field] for field in events.keep}
            frame = spreadsheet.with_kept(frame, kept, quoted=format == "csv")
            if format == "csv":
                data = spreadsheet.encode(frame, header=number == 0)
            else:
                data = frame.write_ndjson().encode()
            if not write(data):
                return
    if unknown := projection.unknown:
        rows = counted(unknown.total(), "row")
        say(f"Left {rows} empty, for want of a model of {listed(unknown)}.")
