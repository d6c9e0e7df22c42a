"""`streampca inspect`: what the workers have stored, or what a state file holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streampca.cli.control.arguments import KeyOption

if TYPE_CHECKING:
    from streampca.cli.control.contents import Contents

SQLITE_HEADER = b"SQLite format 3\0"


def inspect(
    source: Annotated[
        Path, typer.Argument(metavar="CONFIG_OR_STATE", help="A worker's config, or a state file.")
    ],
    key: KeyOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Everything, for programs.")] = False,
) -> None:
    """Show what each key has learned, as of the last checkpoint. No worker is disturbed."""
    import msgspec

    from streampca.cli.control.display import lines
    from streampca.worker.runtime import tuned

    with tuned():
        found = _read(source, key)
        typer.echo(msgspec.json.encode(found) if as_json else "\n".join(lines(found)))


def _read(path: Path, key: str | None) -> Contents:
    from streampca.cli.control import contents, session
    from streampca.state.envelope import MAGIC
    from streampca.worker.checkpoints.reading import read_state, read_state_file
    from streampca.worker.control.holdings import waiting_keys

    with path.open("rb") as file:
        header = file.read(len(SQLITE_HEADER))
    if MAGIC.startswith(header[: len(MAGIC)]):  # also of a file that is cut off within it
        return contents.of_file(path, key)
    if header == SQLITE_HEADER:
        name, state, waiting = str(path), read_state_file(str(path)), {}
    else:
        with session.client_for(path, key) as client:
            name, state = client.config.name, read_state(client.config, client.cluster)
            waiting = waiting_keys(client.config, client.cluster, state)
        if not state:
            raise session.nothing_stored(client.config)
    return contents.of_workers(name, state, waiting, key)
