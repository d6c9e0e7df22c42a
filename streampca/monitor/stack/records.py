"""One key's part of a stage, to and from the record in which it is stored."""

from functools import cache
from typing import Any, get_args

import msgspec
import numpy as np

from streampca.monitor.stack.columns import Stage
from streampca.state import monitor_stages
from streampca.state.monitor import StageState


def stage_state(stage: Stage, slot: int) -> StageState:
    columns, dtype = _layout(stage)
    parts = [getattr(stage, name)[slot, None].tobytes() for name in dtype.names or ()]
    return StageState(columns, memoryview(b"".join(parts)))


def restore_stage(stage: Stage, stored: StageState) -> None:
    """Make a new stage hold this one key, or raise a `ValueError`."""
    columns, dtype = _layout(stage)
    if stored.columns != columns:
        found, wanted = set(stored.columns.split()), set(columns.split())
        raise ValueError(
            f"its {type(stage).__name__} has other columns: "
            f"unknown {sorted(found - wanted)}, absent {sorted(wanted - found)}"
        )
    if stored.record.nbytes != dtype.itemsize:
        raise ValueError(f"its {type(stage).__name__} is of the wrong size")
    stage.record = np.ndarray(1, dtype, bytearray(stored.record))


def _layout(stage: Stage) -> tuple[str, np.dtype[Any]]:
    kind: type = type(stage)
    return _record_layout(kind, stage.width)


@cache
def _record_layout(stage: Any, width: int) -> tuple[str, np.dtype[Any]]:
    """The record's description and type. Wide elements come first, so that all are aligned."""
    listed = msgspec.structs.fields(getattr(monitor_stages, stage.__name__))
    columns = [
        (f.name, np.dtype(*get_args(f.type)), stage.layout(width)[f.name][1]) for f in listed
    ]
    columns.sort(key=lambda column: (-column[1].itemsize, column[0]))
    words = (":".join(map(str, (name, dtype.str[1:], *shape))) for name, dtype, shape in columns)
    return " ".join(words), np.dtype(columns)
