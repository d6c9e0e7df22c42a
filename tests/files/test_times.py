import os
from datetime import datetime
from unittest.mock import patch

import pytest

from streampca_connectors.errors import ConnectorError
from streampca_connectors.files import source
from tests.support.tables import read_all

NOON = 1710331200  # 2024-03-13 12:00 UTC


def times(saved, *cells, **conventions):
    content = "t\ta\n" + "".join(f"{cell}\t0.5\n" for cell in cells)
    return read_all(saved(content), time="t", **conventions).times


@pytest.mark.parametrize(
    ("cell", "after_noon"),
    [
        ("2024-03-13T12:00:00Z", 0),
        ("2024-03-13 12:00:00.25", 0.25),
        ("2024-03-13T17:30:00+05:30", 0),
        ("2024-03-13 07:00:00 -0500", 0),
        ("2024-03-13 12:00:00 UTC", 0),
        ("2024-03-13 12:01", 60),
        ("2024-03-13", -43200),
        ("2024/03/13 12:00", 0),
        ("13/03/2024 12:00", 0),
        ("13-03-24 12:00:00", 0),
        ("3/13/2024 12:00:00 PM", 0),
        ("3/13/24 1:00 pm", 3600),
        ("12.03.2024 12:00:00,5", 0.5 - 86400),
        ("12.03.2024", -129600),
        ("13-Mar-24 12:00", 0),
        ("March 13, 2024 12:00", 0),
        ("Mar 13, 2024 @ 12:00:00.500", 0.5),
        ("Wed, 13 Mar 2024 12:00:00 GMT", 0),
        ("13/Mar/2024:13:00:00 +0100", 0),
        ("20240313120000", 0),
        ("20240313", -43200),
        (NOON, 0),
        (NOON * 1000 + 500, 0.5),
        (NOON * 10**9, 0),
    ],
)
def test_spellings(saved, cell, after_noon):
    assert times(saved, cell) == [NOON + after_noon]


def test_one_clear_date_settles_the_others(saved):
    assert times(saved, "12/03/2024 12:00", "13/03/2024 12:00") == [NOON - 86400, NOON]
    assert times(saved, "03/12/2024 12:00", "03/13/2024 12:00") == [NOON - 86400, NOON]


@pytest.mark.parametrize(
    ("cell", "dates", "seconds"),
    [
        ("12/03/2024 12:00", "dmy", NOON - 86400),
        ("03/12/2024 12:00", "mdy", NOON - 86400),
        ("45364.5", "serial", NOON),
        ("45364.5", "epoch", 45364.5),
    ],
)
def test_doubt_stops_with_a_fix_that_works(saved, cell, dates, seconds):
    with pytest.raises(ConnectorError, match=f"line 2: the time '{cell}'.*--dates {dates}"):
        times(saved, cell)
    assert times(saved, cell, dates=dates) == [seconds]


def test_elapsed_seconds_are_not_taken_for_serial_days(saved):
    assert times(saved, 0, 45364) == [0, 45364]


@pytest.mark.parametrize(
    "cell", ["", "12:00", "31/02/2024", "1969-12-31", "19691231", "-5", "true"]
)
def test_what_is_no_time_costs_its_row(saved, cell):
    assert times(saved, NOON, cell) == [NOON]


def saved_at(saved, moment, *cells):
    path = saved("t\ta\n" + "".join(f"{cell}\t0.5\n" for cell in cells))
    os.utime(path, (seconds(moment),) * 2)
    return read_all(path, time="t").times


def seconds(moment):
    return datetime.fromisoformat(f"{moment}Z").timestamp()


@pytest.mark.parametrize(
    ("when", "cells", "moments"),
    [
        ("2024-06-01T00:00", ["Mar 13 12:00:00"], ["2024-03-13T12:00"]),
        ("2025-02-01T00:00", ["13-03 12:00:00"], ["2024-03-13T12:00"]),
        ("2026-01-01T00:00", ["29-02 12:00:00"], ["2024-02-29T12:00"]),
        (
            "2025-01-02T00:00",
            ["31-12 23:59:00", "01-01 00:01:00"],
            ["2024-12-31T23:59", "2025-01-01T00:01"],
        ),
        ("2024-03-14T06:00", ["23:59:00", "0:01"], ["2024-03-13T23:59", "2024-03-14T00:01"]),
    ],
)
def test_what_a_time_lacks_comes_from_when_the_file_was_saved(saved, when, cells, moments):
    assert saved_at(saved, when, *cells) == list(map(seconds, moments))


def test_a_date_in_the_title_gives_the_year_and_the_order(saved):
    content = "Date:,03 Apr 2019 10:00:00 UTC,\ntime,a,b\n03-04 10:00:00,1,2\n"
    assert read_all(saved(content), time="time").times == [seconds("2019-04-03T10:00")]


def test_passing_midnight_settles_the_order(saved):
    for cells in (
        ("01/03/2024 23:59", "02/03/2024 00:01"),
        ("03/01/2024 23:59", "03/02/2024 00:01"),
    ):
        assert times(saved, *cells) == [seconds("2024-03-01T23:59"), seconds("2024-03-02T00:01")]


@pytest.mark.parametrize("next_day", ["02/01/2024", "01/02/2024"])
def test_a_sample_from_the_first_of_january_leaves_the_order_to_later_rows(saved, next_day):
    with patch.object(source, "BLOCK", 64):
        found = times(saved, *["01/01/2024 23:59"] * 9, f"{next_day} 00:01")
    assert found[-1] - found[0] == 120


def test_zones_are_read_or_refused_and_never_ignored(saved):
    cells = "2024-03-13 13:00 CET", "2024-03-13 13:00 GMT+0100", "2024-03-13 17:30 IST"
    assert times(saved, *cells) == [NOON, NOON]
