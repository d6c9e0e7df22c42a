"""The reader of format 1, which streampca 0.1 wrote. Users hold such data, so it never changes.

Its structs have that release's names and fields. An array is `[element type, shape, bytes]`.
"""

from functools import cache
from typing import Any

import msgspec
import numpy as np

from streampca.state.arrays import element_type
from streampca.state.format1.checkpoint import Cell, Head
from streampca.state.format1.estimator import (
    Clock,
    Decay,
    Estimator,
    FullScatter,
    LowRankScatter,
    Span,
    Summary,
    Window,
)
from streampca.state.format1.monitor import Engine, Monitor

__all__ = [
    "Cell",
    "Clock",
    "Decay",
    "Engine",
    "Estimator",
    "FullScatter",
    "Head",
    "LowRankScatter",
    "Monitor",
    "Span",
    "Summary",
    "Window",
    "read",
]

LAYOUTS: dict[str, Any] = {
    "StreamingPCA": Estimator,
    "Monitor": Monitor,
    "seed": dict[str, bytes],  # each key's stored Monitor
    "checkpoint": Head,
    "cell": Cell,
}


def read(kind: str, state: msgspec.Raw) -> Any:
    """The struct of this kind, from the state inside an envelope."""
    return _decoder(kind).decode(state)


@cache
def _decoder(kind: str) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(LAYOUTS[kind], dec_hook=_array)


def _array(annotation: Any, value: Any) -> Any:
    dtype, shape, data = value
    if dtype not in ("<f8", "<f4", "<i8", "|b1"):
        raise ValueError("an array has an unknown element type")
    return np.frombuffer(data, dtype).reshape(shape).astype(element_type(annotation))
