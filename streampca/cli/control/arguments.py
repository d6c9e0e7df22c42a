"""The arguments that the control commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigArgument = Annotated[Path, typer.Argument(help="The worker's TOML config.")]
KeyOption = Annotated[
    str | None, typer.Option(metavar="K", help="One key.", show_default="all keys")
]
WaitOption = Annotated[
    str, typer.Option(metavar="DURATION", help="How long to wait for the workers to answer.")
]

WAIT = "10s"
