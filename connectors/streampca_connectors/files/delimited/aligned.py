"""Columns that are aligned with spaces, as sar, vmstat and `docker stats` print them."""

import re
from collections.abc import Iterable, Iterator

# Two spaces or more, for cells such as `1.2GiB / 8GiB`. Or else any space that is not in a time.
GAPS = (
    re.compile(r"\s\s+|\t"),
    re.compile(r"(?:(?<![-/]\d\d)|(?! \d\d:\d\d))\s+(?![AP]M\b|\s)"),
)

_CLEAR_SCREEN = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def with_tabs(line: str, gap: re.Pattern[str]) -> str:
    r"""A line with a tab for each gap.

    >>> with_tabs(" 0   12 2024-03-13 01:00:00 PM", GAPS[1])
    '0\t12\t2024-03-13 01:00:00 PM'
    """
    return gap.sub("\t", _CLEAR_SCREEN.sub("", line).strip())


def tabulated(blocks: Iterable[str], gap: re.Pattern[str], above: list[list[str]]) -> Iterator[str]:
    """Blocks with tabs. These tools print their headings again and again, which are left blank."""
    headings = {"\t".join(cells[1:]) for cells in above if len(cells) > 1}  # sar's first is a time
    for block in blocks:
        lines = (with_tabs(line, gap) for line in block.split("\n"))
        yield "\n".join("" if line.partition("\t")[2] in headings else line for line in lines)
