"""A backtest's result for people: on the terminal, and as tiles of the report."""

import math

from streampca.cli.backtest.result import BacktestResult, Figures
from streampca.cli.score.run import ScoringRun
from streampca.views import text
from streampca.views.axis import Axis
from streampca.views.content import Fact
from streampca.views.wording import sentence


def as_text(result: BacktestResult, run: ScoringRun) -> str:
    axis = Axis(run.timed, run.timezone)
    true = {id for fault in result.faults or () for id in fault.incidents}
    count = text.counted(len(result.incidents), "incident")
    lines = [f"{count} at sensitivity {result.sensitivity}, {axis.caption}", ""]
    for record in result.incidents:
        verdict = "" if result.faults is None else "caught  " if record.id in true else "false   "
        lines.append(f"{record.id}  {verdict}{sentence(record, axis)}")
    for fault in result.faults or ():
        if not fault.incidents:
            key = f"{text.name(fault.key)}: " if fault.key else ""
            lines.append(f"{'':12}  missed  {key}{axis.period(fault.start, fault.end)}.")

    levels = {level: _cells(figures, axis) for level, figures in result.sensitivities.items()}
    titles = list(levels[result.sensitivity])
    table = [
        ["Sensitivity", *titles],
        *([level, *cells.values()] for level, cells in levels.items()),
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines += [""] * bool(lines[-1])
    for name, *cells in table:
        lines.append(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)])
        )
    return "\n".join(lines) + "\n"


def facts(result: BacktestResult, run: ScoringRun) -> list[Fact]:
    """A tile for each figure, with its values at the other sensitivities as a note."""
    axis = Axis(run.timed, run.timezone)
    levels = {level: _cells(figures, axis) for level, figures in result.sensitivities.items()}
    chosen = levels.pop(result.sensitivity)
    return [
        Fact(
            title, value, ", ".join(f"{cells[title]} at {level}" for level, cells in levels.items())
        )
        for title, value in chosen.items()
    ]


def _cells(figures: Figures, axis: Axis) -> dict[str, str]:
    cells = {"Pages": f"{figures.pages:,}"}
    if not math.isnan(figures.pages_per_key_week):
        cells["Per key-week"] = text.number(figures.pages_per_key_week)
    if figures.delay is not None:
        counts = {"Caught": figures.caught, "Missed": figures.missed, "False": figures.false}
        cells |= {title: f"{count:,}" for title, count in counts.items()}
        cells["Median delay"] = "-" if math.isnan(figures.delay) else axis.length(0, figures.delay)
    return cells
