"""`streampca export` and `restore`: the workers' state to a file, and back."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streampca.cli.control.arguments import WAIT, ConfigArgument, KeyOption, WaitOption
from streampca.cli.options import check_output
from streampca.errors import ConfigError, StateError
from streampca_connectors.errors import ConnectorError

if TYPE_CHECKING:
    from streampca.monitor import Monitor
    from streampca.worker.config import Config
    from streampca.worker.seed import StateFile

NAMED = 5  # features in a message


def export(
    config: ConfigArgument,
    out: Annotated[Path, typer.Argument(help="The state file to write.")],
    key: KeyOption = None,
    wait: WaitOption = WAIT,
) -> None:
    """Save what the workers have learned to a file, as a backup or to move it."""
    from streampca.cli.control import session
    from streampca.views.text import counted
    from streampca.worker.checkpoints.reading import read_state
    from streampca.worker.control.client import Outcome
    from streampca.worker.control.holdings import as_state_file, waiting_keys
    from streampca.worker.control.protocol import Command

    with session.client_for(config, key, wait) as client:
        settings, cluster = client.config, client.cluster
        for precious in filter(None, (str(config), settings.state.file)):
            check_output(out, precious)
        now, ends = time.time(), client.input_ends()
        try:
            outcome = client.ask(Command(command="checkpoint", key=key, time=now, after=ends))
        except ConnectorError as error:
            if not settings.state.file:
                raise
            outcome = Outcome(f"No worker could be asked ({error})")  # the file outlives a cluster
        state = read_state(settings, cluster)
        file = as_state_file(state, waiting_keys(settings, cluster, state))
    if not file.monitors:
        raise session.nothing_stored(settings)
    session.check_key(key, file.monitors, settings.name)
    file = file if key is None else file.only(key)
    file.save(out)
    session.say(f"Exported {counted(len(file.monitors), 'key')} to {out}.")
    if not outcome.heard:
        session.say(f"{outcome.unheard}, so that is the last checkpoint.")
    elif stale := outcome.partitions - len(outcome.done):
        session.say(f"For {counted(stale, 'partition')}, no fresh checkpoint came in time.")


def restore(
    config: ConfigArgument,
    state: Annotated[Path, typer.Argument(help="A file from `export` or `score --save-state`.")],
    key: KeyOption = None,
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Take a file whose features differ in part.")
    ] = False,
    wait: WaitOption = WAIT,
) -> None:
    """Replace what the workers know of some or all keys with what a state file holds."""
    from streampca.cli.control import session
    from streampca.views.text import counted
    from streampca.worker.seed import StateFile

    with session.client_for(config, key, wait) as client:
        file = StateFile.load(state)
        session.check_key(key, file.monitors, str(state))
        file = file if key is None else file.only(key)
        try:
            _check_fit(file, client.config, adapt)
        except (ConfigError, StateError) as error:
            raise type(error)(f"{state} was not restored: {error}") from None
        outcome = client.restore(file, key)
    total, later = counted(len(file.monitors), "key"), len(file.monitors) - len(outcome.keys)
    done = f"Restored {session.reached(outcome)}."
    if later and outcome.complete and not outcome.problems:
        done = f"Restored {total}, of which {later:,} will be taken up at the first event."
    session.report(outcome, done, f"restore {total}")
    if outcome.problems:
        raise StateError(f"the workers could not restore everything: {outcome.problems[0]}")


def _features(monitor: Monitor) -> frozenset[str]:
    """Those that it was given, or else those that it found in its events."""
    return frozenset(monitor.features or monitor.knowledge.usual)


def _check_fit(file: StateFile, config: Config, adapt: bool) -> None:
    """Raise unless a worker with this config can take on every monitor in the file."""
    from streampca.monitor import Monitor
    from streampca.pipeline import MonitorFactory
    from streampca.pipeline.units import parse_name
    from streampca.views.text import names
    from streampca.worker.status.snapshot import UNKEYED
    from streampca_connectors.formats import decoder_for

    if not file.monitors:
        raise ConfigError("it holds no key")
    if (UNKEYED in file.monitors) == bool(config.events.key_parts):
        raise ConfigError(
            "it is of a stream without keys, and the config sets events.key"
            if config.events.key_parts
            else "it has a monitor for each key, and the config sets no events.key"
        )
    events = config.events
    factory = MonitorFactory(events, decoder_for(events).features, config.model.arguments())
    copies = (saved for each in file.copies.values() for saved in each.values())
    # Loading finds any damage. Adapting costs several times that, so one speaks for its like.
    kinds = {
        _features(Monitor.from_bytes(each)): each for each in (*file.monitors.values(), *copies)
    }
    for features, saved in kinds.items():
        differing = features ^ _features(factory.load(saved))
        if differing and not adapt:
            shown = sorted({parse_name(feature)[0] for feature in differing})
            raise ConfigError(
                f"its features and the config's differ in {names(shown, NAMED)}. "
                "--adapt keeps what it knows of the others"
            )
