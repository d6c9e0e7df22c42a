"""A long table, in which each row holds one metric or one measurement, as samples."""

import numpy as np

from streampca_connectors.files.conversion import CellReader, Faults, RowCells, Rows, distinct
from streampca_connectors.files.sample import CellSample
from streampca_connectors.formats import Catalogue, EventSettings, JoinSettings, Samples, Series
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.metrics.samples import UNWANTED, label_name
from streampca_connectors.values import finite


class SampleCells(CellReader):
    def __init__(
        self, sample: CellSample, events: EventSettings, join: JoinSettings, catalogue: Catalogue
    ) -> None:
        super().__init__(sample, events)
        self._catalogue = catalogue
        self._names = [sample.resolve(name) for name in join.name_fields]
        # Labels go by the names that the settings give them, as they do on a topic.
        selected = [name for f in catalogue.features for name, _ in Series.parse(f).labels]
        found = {label_name(name): name for name in sample.cells}
        self._labels = {name: column for name, column in found.items() if name != column}
        for name in map(label_name, (*join.labels, *events.key_parts, *events.where, *selected)):
            self._labels[name] = found.get(name) or sample.resolve(name)
        self.others += [*self._names, *self._labels.values()]
        self._fields = _fields(sample, join, self.others)
        self.numeric = list(self._fields)

    def read(self, given: Rows) -> Samples:
        rows, dirty = self._wanted(given), list[tuple[int, str]]()
        faults: Faults = {}
        values, times = self._numbers(rows, self.numeric, dirty), self._times(rows, faults)
        codes = self._codes(rows, faults)
        for row, why in dirty:
            if (codes[row] != UNWANTED).any():
                faults.setdefault(row, ("not_a_number", why))
        codes[list(faults)] = UNWANTED
        wanted = codes != UNWANTED
        if len(self._fields) > 1:  # a measurement has only some of the table's fields
            wanted &= ~np.isnan(values)
        at = np.nonzero(wanted)[0]
        texts = self._text_columns(rows)
        return Samples(
            finite(values[wanted]),
            np.full(len(at), np.nan) if times is None else times[at],
            rows.positions[at],
            codes[wanted],
            self._catalogue,
            texts={name: [cells[row] for row in at.tolist()] for name, cells in texts.items()},
            rejects=rows.with_faults(faults),
            skipped=given.frame.height - int(wanted.any(axis=1).sum()) - len(faults),
        )

    def _codes(self, rows: Rows, faults: Faults) -> np.ndarray:
        """The series of each row and field."""
        columns = [rows.column(name) for name in (*self._names, *self._labels.values())]
        found, index = distinct(columns or [rows.column("")])
        codes = np.full((len(found), len(self._fields)), UNWANTED, np.intp)
        refused: Faults = {}
        for place, cells in enumerate(found):
            names, values = cells[: len(self._names)], cells[len(self._names) :]
            labels = {name: value or "" for name, value in zip(self._labels, values, strict=False)}
            try:
                if not all(names):
                    raise BadRecord("no_features", f"{', '.join(self._names)} names no metric")
                codes[place] = [
                    self._catalogue.code(Series.of(".".join(filter(None, (*names, field))), labels))
                    for field in self._fields.values()
                ]
            except BadRecord as fault:
                refused[place] = fault.reason, fault.detail
        for row in np.flatnonzero(np.isin(index, list(refused))).tolist():
            faults.setdefault(row, refused[index[row]])
        return codes[index]


def _fields(sample: CellSample, join: JoinSettings, others: list[str]) -> dict[str, str]:
    """The columns of values, each with the end of its series' names."""
    inside = f"{join.value}." if join.value else ""
    fields = {
        name: name.removeprefix(inside)
        for name, cells in sample.columns.items()
        if name.startswith(inside) and name not in others
        if any(isinstance(cell, int | float) for cell in cells)
    }
    if join.value and not fields:
        return {sample.resolve(join.value): "" if join.name_fields else join.value}
    return fields


def cell_reader(sample: CellSample, events: EventSettings) -> RowCells | SampleCells:
    if join := events.joining:
        return SampleCells(sample, events, join, Catalogue(events))
    return RowCells(sample, events)
