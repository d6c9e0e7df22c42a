"""Settings for `[events]` from a sample of a file or of a topic, for `init`, `fit` and `score`."""

from collections.abc import Callable
from copy import replace

from streampca_connectors.errors import SettingsError
from streampca_connectors.files import CellSample
from streampca_connectors.files.names import length
from streampca_connectors.formats import METRIC_FORMATS, EventSettings, FormatName, Samples
from streampca_connectors.inference.choices import Inference, Overrides
from streampca_connectors.inference.columns import columns_for
from streampca_connectors.inference.long import find_join, pooling_doubt
from streampca_connectors.inference.series import has_enough_steps, infer_series
from streampca_connectors.inference.wide import infer_wide, time_column

__all__ = ["Inference", "Overrides", "has_enough_steps", "infer"]


def infer(
    format: FormatName,
    sample: CellSample,
    read_series: Callable[[EventSettings], Samples],
    asked: Overrides,
) -> Inference:
    """`read_series` is called, once, if the data turns out to need a join.

    It is given settings with no features, and returns samples whose catalogue has every series.
    """
    shape = EventSettings(features=(), format=format, where={**asked.where}, keep=asked.keep)
    if format in METRIC_FORMATS:
        if asked.declines_join:
            raise SettingsError(f"{format} holds samples, which only a join can make rows of")
        return infer_series(shape, read_series(shape), asked)

    where = {sample.resolve(name): value for name, value in asked.where.items()}
    asked = replace(asked, where=where)
    columns = columns_for(sample, where)
    time = sample.resolve(asked.time) if asked.time else time_column(columns)
    join = None if asked.declines_join else find_join(columns, time, asked)
    # To name the column of values as a feature is to ask for it as it is.
    if join and not {*(asked.features or ())} & {join.value, *columns.measurements}:
        shape = replace(shape, where={**where}, time=None if asked.time == "" else time, join=join)
        found = infer_series(shape, read_series(shape), asked)
        if join.value == "values[0]" and length(columns.cells["values"]) > 1:
            found.left_out["values[1:]"] = "a join takes one number of each record"
        return found
    if asked.every:
        raise SettingsError("--every is for one metric in a row: name its column with --metric")
    found = infer_wide(columns, asked)
    found.events = replace(found.events, format=format, where={**where}, keep=asked.keep)
    if not asked.declines_join:
        found.notes += pooling_doubt(found.events.features, found.possible_key)
    return found
