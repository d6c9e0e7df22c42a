"""Random damage, to bytes and to the trees of values that bytes encode."""

import math
import struct

from msgspec.msgpack import Ext

# Bytes that mean something to one parser or another.
TOKENS = [
    *b'{ } [ ] " : , \\ \\u \\ud800 - . e 0 null true NaN Infinity 1e999 1e101 "" {} []'.split(),
    *(bytes([byte]) for byte in (0x00, 0x01, 0x7F, 0x80, 0xC0, 0xC1, 0xCB, 0xD6, 0xFF)),
    *(bytes([kind]) + b"\x7f\xff\xff\xff" for kind in (0xC6, 0xC9, 0xDB, 0xDD, 0xDF)),  # lengths
    b"\xfe" + b"\xff" * 8 + b"\x01",  # Avro's largest number
    b"\xef\xbb\xbf",
    b"\x00\x00\x00\x00\x00\x00\xf0\x7f",  # infinity
    b"\x01\x00\x80\x7f",  # a signalling NaN
]
NUMBERS = [0, 1, -1, 2, 63, 2**31, 2**63 - 1, -(2**63), 0.0, 0.5, -1.5, 1e-320, 1e11, 1e101, 1e308]
NUMBERS += [math.nan, math.inf, -math.inf]
TEXTS = ["", "x", "1", " 1", "1_0", "0x1", "n/a", "nan", "inf", "true", "null", "NaN", "é" * 300]
TEXTS += ["2024-02-30", "2024-01-01T00:00:60Z", "0001-01-01T00:00+23:59", "1701011200123", "d"]


def damage(rng, data):
    """One to a few edits of the bytes."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        at = rng.randint(0, len(data))
        span = slice(at, at + rng.choice((1, 1, 2, 4, 8, 64)))
        token = rng.choice(TOKENS)
        match rng.randrange(8):
            case 0 | 1 if at < len(data):
                data[at] ^= 1 << rng.randrange(8)
            case 2:
                data[span] = rng.randbytes(len(data[span]))
            case 3:
                data[at : at + len(token)] = token
            case 4:
                data[at:at] = token
            case 5:
                data[span] = data[span] * rng.choice((0, 0, 2, 3, 2000))
            case 6:
                data[at:at] = token * rng.choice((2, 40, 5000))
            case _:
                del data[at:]
    return bytes(data)


def reshape(rng, tree):
    """A copy with one value, chosen evenly from all depths, replaced or removed."""
    return _replaced(rng, tree, rng.choice(list(_places(tree))))


def _places(tree, place=()):
    yield place
    if isinstance(tree, dict | list):
        for step in tree if isinstance(tree, dict) else range(len(tree)):
            yield from _places(tree[step], (*place, step))


def _replaced(rng, tree, place):
    if not place:
        return _other(rng, tree)
    copy = tree.copy()
    if len(place) == 1 and rng.random() < 0.1:
        del copy[place[0]]
    else:
        copy[place[0]] = _replaced(rng, tree[place[0]], place[1:])
    return copy


def _other(rng, value):
    """Mostly a value of the same type, since that gets past the checks on types."""
    if rng.random() < 0.25:
        return rng.choice([None, True, [], {}, [value], {"a": value}, *NUMBERS, *TEXTS])
    match value:
        case bool():
            return not value
        case int() | float():
            return rng.choice([*NUMBERS, value // 2, value // -3])
        case bytes():
            return damage(rng, value) if rng.random() < 0.3 else _overwritten(rng, value)
        case Ext(code=code, data=data):  # a stored array: its shape, and then its elements
            start = 1 + 4 * data[0]
            if rng.random() < 0.2:
                return Ext(rng.choice([code, rng.randrange(12)]), damage(rng, data))
            return Ext(code, data[:start] + _overwritten(rng, data[start:]))
        case list():
            return rng.choice([value[1:], value[::-1], value * 2])
        case dict():
            return dict(rng.sample(list(value.items()), len(value)))
    return rng.choice(TEXTS)


def _overwritten(rng, array):
    """An array's bytes at their own length, with one 8-byte number replaced."""
    at = 8 * rng.randrange(len(array) // 8 or 1)
    return (array[:at] + struct.pack("<d", rng.choice(NUMBERS)) + array[at + 8 :])[: len(array)]
