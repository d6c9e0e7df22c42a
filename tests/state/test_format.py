"""The envelope, arrays, and strict reading."""

import importlib
import pkgutil
import zlib

import msgspec
import numpy as np
import pytest
from msgspec.msgpack import Ext
from numpy.typing import NDArray

import streampca
from streampca import StateError
from streampca.state import State, pack, unpack
from streampca.state.envelope import MAGIC, format_of
from tests.state.streams import GOLDEN


class Example(State, frozen=True):
    count: int
    values: NDArray[np.float32]


VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    "values", [VALUES, VALUES.T, VALUES[0, ::2], VALUES[:0], VALUES[0, 0, ...]]
)
def test_an_array_of_any_layout_comes_back_as_its_own_copy(values):
    back = unpack("example", pack("example", Example(np.int64(1), values)), Example).values
    np.testing.assert_array_equal(back, values, strict=True)
    assert back.flags.owndata
    assert back.flags.writeable


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"values": VALUES}, "missing required field `count`"),
        ({"count": 1, "values": VALUES, "more": 2}, "unknown field `more`"),
        ({"count": 1.5, "values": VALUES}, "Expected `int`"),
        ({"count": 1, "values": VALUES.astype(float)}, "array of float32"),
        ({"count": 1, "values": [1.0]}, "array of float32"),
        ({"count": 1, "values": Ext(1, b"\1\2\0\0\0" + bytes(4))}, "too small"),
        ({"count": 1, "values": Ext(1, b"\1\2\0\0\0" + bytes(9))}, "too long"),
        ({"count": 1, "values": Ext(-3, b"\1\0\0\0\0")}, "not a saved example"),
        ({"count": 1, "values": Ext(99, b"")}, "not a saved example"),
    ],
)
def test_anything_but_the_declared_fields_is_refused(state, message):
    with pytest.raises(StateError, match=message):
        unpack("example", pack("example", state), Example)


def test_format_1_is_read_as_strictly():
    data = (GOLDEN / "1-calm.monitor").read_bytes()
    assert (format_of(data), format_of(pack("example", 1))) == (1, 2)
    body = data[len(MAGIC) + 6 :].replace(b"unlearned", b"unlearnt_")
    renamed = data[: len(MAGIC) + 2] + zlib.crc32(body).to_bytes(4, "little") + body
    with pytest.raises(StateError, match="unknown field `unlearnt_`"):
        unpack("Monitor", renamed, object, lambda old: old)


def test_no_stored_field_has_a_default_that_would_hide_its_absence():
    for module in pkgutil.walk_packages(streampca.__path__, "streampca."):
        if module.name.startswith(("streampca.state", "streampca.worker", "streampca.pipeline")):
            importlib.import_module(module.name)
    structs = State.__subclasses__()
    for struct in structs:
        structs += struct.__subclasses__()
    fields = [(struct, field) for struct in structs for field in msgspec.structs.fields(struct)]
    assert len(fields) > 50
    assert [(struct, field.name) for struct, field in fields if not field.required] == []
