"""The monitor's stages as records: every column is accounted for, and read strictly."""

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from streampca import Monitor, StateError
from streampca.monitor import process_by_key
from streampca.monitor.stack.stored import DERIVED, STORED_APART
from streampca.state import monitor as state
from streampca.state import monitor_stages, pack, unpack
from streampca.state.envelope import MAGIC

WIDTH = 5  # odd, so that a record's size is no multiple of its widest element


def trained(seed=0, rows=3000):
    monitor = Monitor()
    values = np.random.default_rng(seed).normal(size=(rows, WIDTH))
    monitor.process(values, t=1.7e9 + 60.0 * np.arange(rows))
    return monitor


def decoded(monitor):
    return msgspec.msgpack.decode(monitor.to_bytes()[len(MAGIC) + 6 :])


def test_every_column_is_stored_or_declared_as_derived():
    stages, unlisted = trained(rows=1)._slot.stack.stages, set()
    assert stages.keys() <= {*state.Learned.__struct_fields__, *state.Fast.__struct_fields__}
    for name, stage in stages.items():
        layout = stage.layout(WIDTH)
        listed = msgspec.structs.fields(getattr(monitor_stages, type(stage).__name__))
        for field in listed:
            assert field.type == np.typing.NDArray[np.dtype(layout[field.name][2]).type]
        unlisted |= {f"{name}.{column}" for column in layout.keys() - {f.name for f in listed}}
    assert unlisted == STORED_APART | DERIVED


@pytest.mark.parametrize("newcomers", [[], [30]], ids=["all records", "one has no calendar"])
def test_restored_keys_join_a_stack_with_what_they_have_learned_since(newcomers):
    originals = [trained(seed, rows) for seed, rows in enumerate([3000, 3010, 3020, *newcomers])]
    restored = [Monitor.from_bytes(monitor.to_bytes()) for monitor in originals]
    keys, rng = list(map(str, range(len(originals)))), np.random.default_rng(9)
    alone, together = rng.normal(size=(200, WIDTH)), rng.normal(size=(len(keys), WIDTH))
    for monitors in (originals, restored):
        monitors[1].process(alone, t=1.7e9 + 60.0 * np.arange(3010, 3210))
        process_by_key(dict(zip(keys, monitors, strict=True)), keys, together, 1.7e9 + 60.0 * 3210)
    assert list(map(decoded, restored)) == list(map(decoded, originals))


@pytest.mark.parametrize(
    ("old", "new", "extra", "message"),
    [
        ("events:i8", "events:i8 more:f8", 8, r"unknown \['more:f8'\]"),
        ("events:i8", "", 0, r"absent \['events:i8'\]"),
        ("events:i8", "events:f8", 0, "other columns"),
        ("events:i8", "events:i8:1", 0, "other columns"),
        ("", "", 1, "wrong size"),
    ],
)
def test_a_record_with_other_columns_or_size_is_refused(old, new, extra, message):
    whole = unpack(state.KIND, trained(rows=10).to_bytes(), state.MonitorState)
    columns, record = whole.fast.clock.columns, bytes(whole.fast.clock.record)
    clock = state.StageState(columns.replace(old, new), memoryview(record + bytes(extra)))
    forged = replace(whole, fast=replace(whole.fast, clock=clock))
    with pytest.raises(StateError, match=message):
        Monitor.from_bytes(pack(state.KIND, forged))
