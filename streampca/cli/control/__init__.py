"""Commands for the workers and their state, which go through Kafka and need only the config."""

from streampca.cli.control.arguments import ConfigArgument
from streampca.cli.control.backup import export, restore
from streampca.cli.control.corrections import accept, freeze, rebaseline
from streampca.cli.control.inspection import inspect

__all__ = ["ConfigArgument", "accept", "export", "freeze", "inspect", "rebaseline", "restore"]
