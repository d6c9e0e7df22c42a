"""`streampca fit`: principal components of a file."""

from copy import replace
from pathlib import Path
from typing import Annotated

import typer

from streampca.cli import options


def fit(
    file: options.FileArgument,
    features: options.FeaturesOption = None,
    key: options.KeyOption = None,
    time: options.TimeOption = None,
    metric: options.MetricOption = None,
    every: options.EveryOption = None,
    where: options.WhereOption = None,
    components: options.ComponentsOption = "all",
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Give every column the same variance.")
    ] = False,
    solver: options.SolverOption = "auto",
    json: Annotated[bool, typer.Option("--json", help="Print the model record.")] = False,
    report: options.ReportOption = None,
    color: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Colour the report's rows by it.", show_default="found"
        ),
    ] = None,
    decimal: options.DecimalOption = None,
    dates: options.DatesOption = None,
    header: options.HeaderOption = None,
    encoding: options.EncodingOption = "utf-8-sig",
) -> None:
    """Find the principal components of a file, in one pass and little memory."""
    from streampca.cli.fit.scree import scree, units_warning
    from streampca.cli.reading import open_input, say, write
    from streampca.estimator import StreamingPCA
    from streampca.pipeline import joined
    from streampca.views.sample import Sample
    from streampca_connectors.files import Conventions

    options.check_output(report, file)
    n_components = options.component_count(components)
    asked = options.overrides(features, key, time, metric=metric, every=every, where=where)
    asked = replace(asked, pooled=True, keep=(color,) if color and color != options.NONE else ())
    conventions = Conventions(encoding, header, decimal, dates)
    with open_input(file, conventions, asked, prepare=False) as source:
        pca = StreamingPCA(
            n_components, standardize=standardize, solver=solver, features=source.features
        )
        if report and not color and source.inference and source.inference.classes:
            source.events = replace(source.events, keep=(source.inference.classes,))
        label = next(iter(source.events.keep), None)
        sample = Sample(label)
        for batch in joined(source.read(), source.events, source.features):
            pca.learn_many(batch.values)
            if report:
                sample.add(batch.values, batch.texts[label] if label else None)

    model = pca.model
    warnings = [] if standardize else units_warning(model)
    write(f"{model.to_json() if json else scree(model)}\n".encode())
    say(*warnings)
    if report:
        from streampca.views.report import fit_report

        notes = [*source.describe(), *source.notes(), *warnings]
        page = fit_report(model, sample, title=Path(source.name).name, notes=notes)
        report.write_text(page, encoding="utf-8", errors="replace")
        say(f"Wrote {report}")
