"""The `streampca` command. Each command imports its engine when it runs, so help is instant."""

from typing import Annotated

import typer

from streampca import __version__
from streampca.cli.backtest import backtest
from streampca.cli.check import check
from streampca.cli.control import accept, export, freeze, inspect, rebaseline, restore
from streampca.cli.demo import demo
from streampca.cli.fit import fit
from streampca.cli.init import init
from streampca.cli.replay import replay
from streampca.cli.run import run
from streampca.cli.score import score
from streampca.cli.transform import transform
from streampca.errors import ConfigError, NotReady, StateError
from streampca_connectors.errors import ConnectorError, SettingsError

app = typer.Typer(
    help="Streaming PCA for event data: anomaly scores and drift, from Kafka or files.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,  # its tracebacks can show local variables, and so secrets
)
for command in (
    *(demo, run, init, check, fit, score, backtest, transform, replay),
    *(inspect, export, restore, accept, rebaseline, freeze),
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"streampca {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. Exit 2 means bad usage or config, and 1 a failure."""
    try:
        app()
    except (ConfigError, ConnectorError, NotReady, StateError, OSError) as error:
        file = getattr(error, "filename", None)
        cause = f"{file}: {error.strerror}" if isinstance(error, OSError) and file else error
        typer.echo(f"error: {cause}", err=True)
        raise SystemExit(2 if isinstance(error, ConfigError | SettingsError) else 1) from None
