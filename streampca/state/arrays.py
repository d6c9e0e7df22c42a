"""Arrays in MessagePack: an extension value whose code is the element type.

Its data is the number of axes (uint8), the length of each (uint32), and the elements in C order,
all little-endian.
"""

import struct
from functools import cache
from typing import Any, get_args

import numpy as np
from msgspec.msgpack import Ext
from numpy.typing import NDArray

# A type's place here is its code in stored data, so new types go at the end.
_NAMES = "<f8", "<f4", "<f2", "<i8", "<i4", "<i2", "i1", "u1", "?"
_DTYPES = dict(enumerate(map(np.dtype, _NAMES)))
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_SHAPES = tuple(struct.Struct(f"<B{axes}I") for axes in range(8))


def encode(value: Any) -> object:
    """The `enc_hook` for numpy's arrays and scalars."""
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype not in _CODES:
        raise NotImplementedError(f"cannot store {getattr(value, 'dtype', type(value))}")
    shape = _SHAPES[value.ndim].pack(value.ndim, *value.shape)
    return Ext(_CODES[value.dtype], b"".join((shape, np.ascontiguousarray(value).data)))


def decode(code: int, data: memoryview) -> NDArray[Any]:
    """The `ext_hook`. It copies, because a view would be unaligned and keep all the data alive."""
    header = _SHAPES[data[0]]
    elements = np.frombuffer(data, _DTYPES[code], offset=header.size)
    return elements.reshape(header.unpack_from(data)[1:]).copy()


def check_type(annotation: Any, value: Any) -> Any:
    """The `dec_hook`: refuse anything but an array of the element type that a field declares."""
    if type(value) is not np.ndarray or value.dtype != element_type(annotation):
        raise TypeError(f"Expected an array of {element_type(annotation)}")
    return value


@cache
def element_type(annotation: Any) -> np.dtype[Any]:
    """The `X` of the annotation `NDArray[X]`."""
    [scalar] = get_args(get_args(annotation)[1])
    dtype: np.dtype[Any] = np.dtype(scalar)
    return dtype


def check_shapes(shape: tuple[int, ...], *arrays: NDArray[Any] | None) -> None:
    """Raise a `ValueError` unless each array that is there has this shape."""
    for array in arrays:
        if array is not None and array.shape != shape:
            raise ValueError(f"an array has the shape {array.shape}, where {shape} belongs")
