"""One run of a control command: the connection, and what to tell the user of the answers."""

import difflib
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from streampca.errors import ConfigError, NotReady, StateError
from streampca.views.text import counted
from streampca.worker.checkpoints.reading import read_state
from streampca.worker.config import Config, load_config, seconds
from streampca.worker.control.client import Client, Outcome
from streampca.worker.control.protocol import LONGEST_TEXT, Command
from streampca_connectors.errors import ConnectorError
from streampca_connectors.kafka import connect


@contextmanager
def client_for(path: Path, key: str | None, wait: str = "0") -> Iterator[Client]:
    config, patience = load_config(path), duration(wait, "--wait")
    if key is not None and not config.events.key_parts:
        raise ConfigError(f"--key needs a model for each key, and {path} sets no events.key")
    if key is not None and not 0 < len(key) <= LONGEST_TEXT:
        raise ConfigError("--key is empty, or longer than any key")
    with connect(config.kafka, config.name) as cluster:
        yield Client(config, cluster, patience)


def duration(text: str, option: str) -> float:
    return 0.0 if text in ("0", "0s") else seconds(text, option)


def check_key(key: str | None, known: Collection[str], place: str) -> None:
    """Refuse a key that is not among these, and suggest the nearest."""
    if key is None or key in known:
        return
    folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(key.casefold(), folded, n=3, cutoff=0.0)
    hint = " or ".join(repr(folded[name]) for name in nearest if name)
    raise ConfigError(
        f"there is no key {key!r} in {place}" + f": did you mean {hint}?" * bool(hint)
    )


def check_reached(client: Client, key: str | None, outcome: Outcome) -> None:
    """Refuse a key that the workers do not hold. Before they hold any, none can be told wrong."""
    if key is None or outcome.keys or outcome.problems:
        return
    known: Collection[str] = ()
    if outcome.complete:
        known = client.ask(Command(command="checkpoint", time=time.time())).keys
    elif not outcome.heard:
        try:
            state = read_state(client.config, client.cluster)
        except ConnectorError, StateError, OSError:  # the command itself needs no right to it
            return
        known = {name for stored in state.values() for name in stored.keys}
    if known:
        check_key(key, known, client.config.name)


def nothing_stored(config: Config) -> NotReady:
    if (file := config.state.file) and not Path(file).exists():
        return NotReady(f"{config.name} has no stored state here: state.file {file} does not exist")
    return NotReady(f"{config.name} has no stored state: no worker has saved a key yet")


def report(outcome: Outcome, done: str, queued: str) -> None:
    """Say what was `done`, or that what was asked is `queued`, in whole or in part."""
    if not outcome.heard:
        say(f"{outcome.unheard}. The command to {queued} waits in the control topic.")
        return
    if outcome.done:
        say(done)
    if behind := outcome.heard - outcome.done:
        say(f"{counted(len(behind), 'partition')} will {queued} on catching up with the input.")
    if absent := outcome.partitions - len(outcome.heard):
        say(f"No worker has answered yet for {counted(absent, 'partition')}; the command waits.")


def which(key: str | None) -> str:
    return "every key" if key is None else f"key {key!r}"


def reached(outcome: Outcome) -> str:
    return counted(len(outcome.keys), "key")


def say(line: str) -> None:
    typer.echo(line, err=True)
