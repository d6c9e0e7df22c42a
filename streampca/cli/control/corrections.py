"""`streampca accept`, `freeze` and `rebaseline`: telling the workers what is and is not normal."""

import time
from typing import Annotated

import typer

from streampca.cli.control.arguments import WAIT, ConfigArgument, KeyOption, WaitOption
from streampca.errors import ConfigError

LONGEST_FREEZE = 365 * 24 * 3600  # seconds; anything longer is a slip of the unit
LONGEST_ID = 100


def accept(
    config: ConfigArgument,
    incident: Annotated[
        str, typer.Option(metavar="ID", help="As on the live page, or from `streampca inspect`.")
    ],
    key: Annotated[str | None, typer.Option(metavar="K", help="The incident's key.")] = None,
    wait: WaitOption = WAIT,
) -> None:
    """Say that an incident was normal: it closes, is learned, and does not page again."""
    from msgspec.structs import replace

    from streampca.cli.control import session
    from streampca.worker.control.protocol import Command

    with session.client_for(config, key, wait) as client:
        if key is None and client.config.events.key_parts:
            raise ConfigError("name the incident's key with --key")
        if not 0 < len(incident) <= LONGEST_ID:
            raise ConfigError("--incident is not the id of an incident")
        command = Command(command="accept", key=key, time=time.time(), incident=incident)
        outcome = client.ask(replace(command, after=client.input_ends()))
        session.check_reached(client, key, outcome)
        if outcome.complete and not outcome.keys:
            owner = client.config.name if key is None else session.which(key)
            raise ConfigError(
                " ".join([f"{owner} has no incident {incident!r}.", *outcome.problems])
            )
        if outcome.accepted and outcome.problems:  # other partitions have it under their own ids
            client.ask(replace(command, incident=None, during=outcome.accepted))
    done = f"Accepted incident {incident}: reached {session.reached(outcome)}."
    session.report(outcome, done, f"accept incident {incident}")


def rebaseline(config: ConfigArgument, key: KeyOption = None, wait: WaitOption = WAIT) -> None:
    """Tell the workers to accept the present as normal."""
    from streampca.cli.control import session
    from streampca.worker.control.protocol import Command

    with session.client_for(config, key, wait) as client:
        command = Command(
            command="rebaseline", key=key, time=time.time(), after=client.input_ends()
        )
        outcome = client.ask(command)
        session.check_reached(client, key, outcome)
    done = f"Rebaselined {session.reached(outcome)}."
    session.report(outcome, done, f"rebaseline {session.which(key)}")


def freeze(
    config: ConfigArgument,
    duration: Annotated[
        str, typer.Option("--for", metavar="DURATION", help="Such as 2h. 0 ends a freeze.")
    ],
    key: KeyOption = None,
    wait: WaitOption = WAIT,
) -> None:
    """Tell the workers to keep scoring, but learn nothing and page nobody, as for maintenance."""
    from streampca.cli.control import session
    from streampca.views.text import moment
    from streampca.worker.control.protocol import Command

    length = session.duration(duration, "--for")
    if length > LONGEST_FREEZE:
        raise ConfigError("--for may be at most 365d")
    with session.client_for(config, key, wait) as client:
        now = time.time()
        outcome = client.ask(Command(command="freeze", key=key, time=now, until=now + length))
        try:
            session.check_reached(client, key, outcome)
        except ConfigError:  # no partition could know that the others lack the key too
            client.tell(Command(command="freeze", key=key, time=now, until=now))
            raise
    count, whom = session.reached(outcome), session.which(key)
    if length:
        until = f"until {moment(now + length)} UTC"
        session.report(outcome, f"Froze {count} {until}.", f"freeze {whom} {until}")
    else:
        rest = " A freeze of every key still applies to it." * bool(key)
        session.report(outcome, f"Ended the freeze of {count}.{rest}", f"thaw {whom}")
