"""The options that `score` and `backtest` share: what to read, and with which monitors."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from streampca.cli import options

_MODEL = "The monitor (SPAN: a number of rows, or a duration such as 6h)"
_TOPIC = "Reading a topic (TIME: such as 2026-03-01T12:00Z, or 30d for that long ago)"


def _model(text: str, default: str, metavar: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=default, rich_help_panel=_MODEL)


def _moment(text: str, default: str) -> Any:
    return typer.Option(metavar="TIME", help=text, show_default=default, rich_help_panel=_TOPIC)


@dataclass(frozen=True)
class Request:
    """A setting that is None is left to the config, the saved monitors or the default."""

    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="A file, - for standard input, or the topic of --config."
        ),
    ]
    config: Annotated[
        Path | None,
        typer.Option("--config", metavar="CONFIG", help="Read and score as this worker would."),
    ] = None
    state: Annotated[
        Path | None, typer.Option("--from", metavar="STATE", help="Go on from saved monitors.")
    ] = None
    features: options.FeaturesOption = None
    key: options.KeyOption = None
    time: options.TimeOption = None
    metric: options.MetricOption = None
    every: options.EveryOption = None
    where: options.WhereOption = None
    rates: options.RatesOption = None
    logs: options.LogsOption = None
    max_keys: Annotated[
        int | None, typer.Option(min=1, help="Stop if there are more keys.", show_default="10,000")
    ] = None
    report: options.ReportOption = None
    sensitivity: Annotated[
        Literal["low", "normal", "high"] | None, _model("How readily an incident opens.", "normal")
    ] = None
    calendar: Annotated[
        Literal["auto", "off"] | None, _model("Learn daily and weekly cycles.", "auto")
    ] = None
    timezone: Annotated[str | None, _model("Of the calendar and reports.", "UTC", "ZONE")] = None
    components: Annotated[
        str | None, _model("For T² and SPE: a count, a share of the variance, or all.", "0.9", "K")
    ] = None
    solver: Annotated[
        Literal["auto", "covariance", "svd"] | None,
        _model("covariance is exact; svd is for thousands of features.", "auto"),
    ] = None
    standardize: Annotated[bool | None, _model("Give every column one variance.", "on")] = None
    alarm_rate: Annotated[float | None, _model("The share of normal rows to flag.", "0.01")] = None
    half_life: Annotated[str | None, _model("How fast to forget, or inf.", "auto", "SPAN")] = None
    window: Annotated[str | None, _model("Remember only this much.", "none", "SPAN")] = None
    quarantine: Annotated[
        str | None, _model("How long an incident waits to be learned.", "auto", "SPAN")
    ] = None
    since: Annotated[str | None, _moment("Start at this record timestamp.", "earliest")] = None
    until: Annotated[str | None, _moment("Stop before this one.", "latest")] = None
    decimal: options.DecimalOption = None
    dates: options.DatesOption = None
    header: options.HeaderOption = None
    encoding: options.EncodingOption = "utf-8-sig"

    def monitor_settings(self) -> dict[str, Any]:
        """The arguments of `Monitor` that were given."""
        plain = "sensitivity", "calendar", "timezone", "solver", "standardize", "alarm_rate"
        spans = "half_life", "window", "quarantine"
        settings = {
            name: options.span(value) if name in spans else value
            for name in plain + spans
            if (value := getattr(self, name)) is not None
        }
        if self.components is not None:
            settings["n_components"] = options.component_count(self.components)
        return settings

    def event_options(self) -> dict[str, Any]:
        """Those that a config's `[events]` would decide."""
        names = "features", "key", "time", "metric", "every", "where", "rates", "logs"
        return {name: getattr(self, name) for name in names}


def with_request(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `Request`, which it receives as its first argument."""
    source, *shared = inspect.signature(Request).parameters.values()
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run(**given: Any) -> None:
        command(Request(**{each.name: given.pop(each.name) for each in (source, *shared)}), **given)

    signature = run.__signature__ = inspect.Signature([source, *own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    return run
