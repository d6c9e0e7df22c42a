"""Reading models from wherever people have them."""

from contextlib import suppress
from copy import replace
from pathlib import Path

from streampca.errors import NotReady, StateError
from streampca.estimator import StreamingPCA
from streampca.model import Model
from streampca.monitor import Monitor
from streampca.pipeline import UNKEYED
from streampca.pipeline.units import prepared_name
from streampca.state.envelope import MAGIC
from streampca.worker.seed import StateFile


def load_models(path: Path) -> dict[str, Model]:
    """Each key's model, with features that are named for how they are prepared."""
    data = path.read_bytes()
    try:
        models = _from_state(path) if data.startswith(MAGIC) else _from_records(data)
    except StateError as error:
        raise StateError(f"{path}: {error}") from None
    if not models:
        raise StateError(f"{path} holds no model")
    return models


def _from_records(data: bytes) -> dict[str, Model]:
    """One record however it is laid out, or one in each line, of which a key's last counts."""
    try:
        models = [Model.from_json(data)]
    except StateError:
        lines = [line for line in data.splitlines() if line.strip()]
        if not all(line.startswith(b"{") for line in lines):
            raise
        models = list(map(Model.from_json, lines))
    return {
        model.key or UNKEYED: replace(
            model,
            features=tuple(prepared_name(f, model.prepared.get(f, ())) for f in model.features),
        )
        for model in models
    }


def _from_state(path: Path) -> dict[str, Model]:
    """A state file, or what a Monitor or a StreamingPCA saved."""
    for kind in (Monitor, StreamingPCA):
        with suppress(StateError):
            return {UNKEYED: kind.load(path).model}
    models = {}
    for key, saved in StateFile.from_bytes(path.read_bytes()).monitors.items():
        with suppress(NotReady):
            models[key] = Monitor.from_bytes(saved).model
    return models
