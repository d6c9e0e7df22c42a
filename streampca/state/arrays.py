"""Arrays in MessagePack: an extension value whose code is the element type.

Its data is the number of axes (uint8), the length of each (uint32), and the elements in C order,
all little-endian.
"""

import struct
from typing import Any, get_args

import numpy as np
from msgspec.msgpack import Ext
from numpy.typing import NDArray

# A type's place here is its code in stored data, so new types go at the end.
_NAMES = "<f8", "<f4", "<f2", "<i8", "<i4", "<i2", "i1", "u1", "?"
_CODES = {np.dtype(name): code for code, name in enumerate(_NAMES)}
_WRITE_SHAPE = tuple(struct.Struct(f"<B{axes}I") for axes in range(8))
_READ_SHAPE = tuple(struct.Struct(f"<x{axes}I") for axes in range(8))

# Hashing an annotation would take longer than decoding a small array. So they are looked up by id,
# and kept here so that no id is reused.
_DECLARED: dict[int, tuple[np.dtype[Any], int, object]] = {}


def encode(value: Any) -> object:
    """The `enc_hook` for numpy's arrays and scalars."""
    if isinstance(value, np.ndarray) and (code := _CODES.get(value.dtype)) is not None:
        return Ext(code, _WRITE_SHAPE[value.ndim].pack(value.ndim, *value.shape) + value.tobytes())
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"cannot store {getattr(value, 'dtype', type(value))}")


def decode(annotation: Any, value: Any) -> NDArray[Any]:
    """The `dec_hook`, which accepts only an array of the element type that its field declares."""
    dtype, code, _ = _DECLARED.get(id(annotation)) or _declare(annotation)
    if type(value) is not Ext or value.code != code:
        raise TypeError(f"Expected an array of {dtype}")
    data: Any = value.data  # bytes
    header = _READ_SHAPE[data[0]]
    array: NDArray[Any] = np.ndarray(header.unpack_from(data), dtype, data, header.size)
    if header.size + array.nbytes != len(data):
        raise ValueError("an array is too long for its shape")
    return array.copy()  # aligned and writable


def element_type(annotation: Any) -> np.dtype[Any]:
    """The `X` of the annotation `NDArray[X]`."""
    return (_DECLARED.get(id(annotation)) or _declare(annotation))[0]


def _declare(annotation: Any) -> tuple[np.dtype[Any], int, object]:
    [scalar] = get_args(get_args(annotation)[1])
    dtype = np.dtype(scalar)
    declared = _DECLARED[id(annotation)] = dtype, _CODES[dtype], annotation
    return declared


def check_shapes(shape: tuple[int, ...], *arrays: NDArray[Any] | None) -> None:
    """Raise a `ValueError` unless each array that is there has this shape."""
    for array in arrays:
        if array is not None and array.shape != shape:
            raise ValueError(f"an array has the shape {array.shape}, where {shape} belongs")
