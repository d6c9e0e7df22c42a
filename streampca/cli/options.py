"""The arguments that the commands for files share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streampca.errors import ConfigError

if TYPE_CHECKING:
    from streampca_connectors.inference import Overrides

NONE = "none"

_NAME = re.compile(r'"((?:[^"]|"")+)"(?=\s*(?:,|$))|([^,\s](?:\{[^{}]*\}|[^,])*)')
_FOUND = "Found from the data unless given. `none` declines a choice"
_READING = "Reading a text file that leaves room for doubt"

FileArgument = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A table, JSON, line protocol or OTLP (gzip too), or Parquet. - is standard input.",
    ),
]


def _found(metavar: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=_FOUND)  # type: ignore[no-any-return]


FeaturesOption = Annotated[str | None, _found("A,B", "The columns or series to use.")]
KeyOption = Annotated[str | None, _found("A,B", "One model for each value of these columns.")]
TimeOption = Annotated[str | None, _found("COLUMN", "Each row's time.")]
MetricOption = Annotated[str | None, _found("A,B", "The columns that name each row's metric.")]
EveryOption = Annotated[str | None, _found("STEP", "Join metrics into a row this often: 10s, 1m.")]
RatesOption = Annotated[str | None, _found("A,B", "Counters, to model per second.")]
LogsOption = Annotated[str | None, _found("A,B", "Skewed features, to model on a log scale.")]
KeepOption = Annotated[
    str | None, typer.Option(metavar="A,B", help="Columns to copy to the output, and not to model.")
]
WhereOption = Annotated[
    list[str] | None, typer.Option(metavar="F=VALUE", help="Only rows with this value.")
]
ComponentsOption = Annotated[
    str,
    typer.Option(metavar="K", help="A count, a share of the variance such as 0.9, or all."),
]
SolverOption = Annotated[
    Literal["auto", "covariance", "svd"],
    typer.Option(help="covariance is exact; svd is for thousands of features."),
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="OUT.html", help="Also write a self-contained report.")
]
DecimalOption = Annotated[
    Literal[".", ","] | None, typer.Option(help="The decimal mark.", rich_help_panel=_READING)
]
DatesOption = Annotated[
    Literal["dmy", "mdy", "serial", "epoch"] | None,
    typer.Option(
        help="Day first, month first, a spreadsheet's day numbers, or epoch numbers.",
        rich_help_panel=_READING,
    ),
]
HeaderOption = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="LINE", help="The line of column names; 0 if none.", rich_help_panel=_READING
    ),
]
EncodingOption = Annotated[
    str, typer.Option(metavar="NAME", help="Such as cp1252 or utf-16.", rich_help_panel=_READING)
]


def overrides(
    features: str | None = None,
    key: str | None = None,
    time: str | None = None,
    *,
    metric: str | None = None,
    every: str | None = None,
    where: list[str] | None = None,
    rates: str | None = None,
    logs: str | None = None,
    keep: str | None = None,
) -> Overrides:
    """The options that settle what would otherwise be inferred."""
    from streampca_connectors.inference import Overrides

    def names(text: str | None, option: str) -> tuple[str, ...] | None:
        return () if text == NONE else split_names(text, option)

    if not all("=" in pair[1:] for pair in where or ()):
        raise ConfigError("--where takes FIELD=VALUE, such as name=cpu")
    return Overrides(
        features=split_names(features, "--features"),
        key=names(key, "--key"),
        time="" if time == NONE else time,
        metric=names(metric, "--metric"),
        every="" if every == NONE else every,
        where=dict(pair.split("=", 1) for pair in where or ()),
        rates=names(rates, "--rates"),
        logs=names(logs, "--logs"),
        keep=names(keep, "--keep") or (),
    )


def split_names(text: str | None, option: str = "the option") -> tuple[str, ...] | None:
    """Names between commas. One that holds a comma goes in double quotes, unless it is a selector.

    >>> split_names('a, "b, c", disk.free{path="/",mode="rw"}', "--features")
    ('a', 'b, c', 'disk.free{path="/",mode="rw"}')
    """
    if text is None:
        return None
    cells = _NAME.findall(" ".join(text.splitlines()))
    if names := [quoted.replace('""', '"') or bare.strip() for quoted, bare in cells]:
        return tuple(names)
    raise ConfigError(f"{option} names no column")


def component_count(text: str) -> float | None:
    """`--components` as `n_components`."""
    if text == "all":
        return None
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise ConfigError(f"--components is {text!r}: give a count, a share or all") from None


def span(text: str) -> float | str:
    """A count of events as a number. A duration, or "auto", stays text for the library."""
    if text.isdecimal():
        return int(text)
    return float(text) if re.fullmatch(r"inf|\d+(\.\d+)?(e\d+)?", text) else text


def check_output(path: Path | None, file: str) -> None:
    """Refuse, before the long run, a place that could not be written or would cost the input."""
    if path is None:
        return
    if not path.parent.is_dir() or path.is_dir():
        raise ConfigError(f"cannot write {path}: name a file in a folder that exists")
    if path.exists() and Path(file).exists() and path.samefile(file):
        raise ConfigError(f"{path} is the input: name another file to write")
