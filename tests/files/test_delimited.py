"""CSV as people save it gives the clean file's rows, or a message that names the cause."""

import csv
import gzip
import io
import re
from math import nan
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from streampca_connectors.errors import ConnectorError, SettingsError
from streampca_connectors.files import source
from tests.support.tables import read_all

HEADER = "time,host,cpu,mem used\n"
BODY = "2024-03-01T08:00:00,Zürich,0.5,1200.25\n2024-03-13T09:30:00,web,-1.5,900\n"
CLEAN = HEADER + BODY
SEMICOLONS = CLEAN.replace(",", ";")
VALUES = [[0.5, 1200.25], [-1.5, 900]]

SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted after spaces": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "padded": CLEAN.replace(",", " , "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n  \n,,,\n\n"),
    "rows of separators": CLEAN + ",,,\n",
    "title": "Report, north\n\n" + CLEAN,
    "padded title": "Exported,2024,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "group names": "About,,Load,\n" + CLEAN,
    "separator after all": CLEAN.replace("\n", ",\n"),
    "separator after rows": HEADER + BODY.replace("\n", ",\n"),
    "separator after header": HEADER.replace("\n", ",\n") + BODY,
    "name on two lines": HEADER.replace("mem used", '"mem\nused"') + BODY,
    "other case": " Time,HOST ,Cpu,Mem_Used\n" + BODY,
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "accountant's minus": CLEAN.replace("-1.5", "(1.5)"),
    "typographic minus": CLEAN.replace("-1.5", "\u22121.5"),
    "percent": CLEAN.replace("0.5", "50%"),
    "currency": CLEAN.replace("900", "$900"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_gives_the_clean_rows(saved, content):
    found = read_all(saved(content), key="host", time="time")
    assert (found.values, found.positions) == (VALUES, [0, 1])
    assert (found.keys, found.times) == (["Zürich", "web"], [1709280000, 1710322200])
    assert found.rejects == found.dirty == []
    assert read_all(saved(content), ["mem used", "cpu"]).values == [row[::-1] for row in VALUES]


@pytest.mark.parametrize(
    ("row", "reason", "detail"),
    [
        ("1709280001,web,1", "malformed", "line 3 has 3 cells where the header has 4"),
        ("1709280001,web,1,5,2", "malformed", "line 3 has 5 cells"),
        ('1709280001,"web,1,2', "malformed", "line 3 has an unmatched quote"),
        ("Total,,1,2", "malformed", "line 3 is a row of totals"),
        (HEADER.strip(), "no_features", "line 3: no feature"),
        ("1709280001,web,inf,2", "out_of_range", "line 3: 'inf' in 'cpu'"),
        ("1709280001,web,,1e200", "out_of_range", "'mem used'"),
        ("soon,web,1,2", "bad_time", "line 3: 'soon' in 'time'"),
        ("1709280001,,1,2", "bad_key", "line 3: '' in 'host'"),
        (f"1709280001,{'k' * 300},1,2", "bad_key", "256 characters"),
    ],
)
def test_a_bad_row_costs_that_row(saved, row, reason, detail):
    first, second = BODY.splitlines()
    found = read_all(saved(f"{HEADER}{first}\n{row}\n{second}\n"), key="host", time="time")
    assert (found.values, found.positions) == (VALUES, [0, 2])
    [reject] = found.rejects
    assert reject[:2] == (1, reason)
    assert detail in reject.detail


def test_a_short_and_a_long_row_do_not_cancel_out(saved):
    found = read_all(saved("a,b,c\n1,2,3\n4,5\n6,7,8,9\n1,2,\n"))
    assert_array_equal(found.values, [[1, 2, 3], [1, 2, nan]])


def test_a_dirty_cell_is_missing_and_keeps_its_column(saved):
    found = read_all(saved('a,b\nn/a,1.5\n#DIV/0!,2.5\n3,"4,5"\n4,5.5\n6,7\n'))
    assert_array_equal(found.values, [[nan, 1.5], [nan, 2.5], [3, nan], [4, 5.5], [6, 7]])
    assert found.dirty == [
        "line 3: '#DIV/0!' in 'a' is not a number",
        "line 4: '4,5' in 'b' is not a number without the right --decimal",
    ]


@pytest.mark.parametrize(
    ("content", "message", "fix", "values"),
    [
        (
            "a;b\n1.234;5\n",
            r"line 2: '1.234' is 1.234 or 1234.*--decimal",
            {"decimal": ","},
            [1234, 5],
        ),
        ('a,b\n"1,234",5\n', r"line 2: '1,234'.*--decimal", {"decimal": "."}, [1234, 5]),
        ("a,b\n" + '"1,2",0.5\n' * 3, "point.*'1,2' a decimal comma", {"decimal": "."}, [0.5]),
        ("1,2\n3,4\n", r"line 1 holds numbers.*--header 0", {"header": 0}, [1, 2]),
        ("web,1,2\ndb,3,4\n", r"line 1 holds numbers", {"header": 0}, [1, 2]),
        ("400,410\n0.5,0.25\n", r"line 1 holds numbers", {"header": 1}, [0.5, 0.25]),
        ("°C,b\n1,2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [1, 2]),
        ("a,b\n1,2\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [1, 2]),
        ("note\n" * 150 + "a,b\n1,2\n", "--header", {"header": 151}, [1, 2]),
    ],
)
def test_doubt_stops_with_a_fix_that_works(saved, content, message, fix, values):
    with pytest.raises(ConnectorError, match=message):
        read_all(saved(content))
    assert read_all(saved(content), **fix).values[0] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "a header and no rows"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3 cells where the header has 2"),
        (b"PK\x03\x04", "save it as CSV"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        pytest.param("a,b\n" + "1" * (source.MAX_LINE + 1), "over 16 MiB", id="endless line"),
    ],
)
def test_says_why_a_file_is_unreadable(saved, content, message):
    with pytest.raises(ConnectorError, match=message):
        read_all(saved(content))


def test_a_blank_line_is_no_header(saved):
    with pytest.raises(ConnectorError, match="line 1 holds no names"):
        read_all(saved("\n" + CLEAN), header=1)


def test_a_comma_that_the_sample_never_showed_is_not_guessed(saved):
    with patch.object(source, "BLOCK", 16):
        found = read_all(saved("a;b\n" + "1;2\n" * 8 + "1,234;2\n"))
    assert_array_equal(found.values[-1], [nan, 2])
    assert "--decimal" in found.dirty[0]


def test_addresses_say_nothing_of_the_decimal_mark(saved):
    assert read_all(saved("ip\ta\n" + "192.168.100.200\t1.234\n" * 3)).values == [[1.234]] * 3


def test_keys_in_another_encoding_are_not_merged(saved):
    found = read_all(saved("k,a\nZürich,1\nZärich,2\nBern,3\n".encode("cp1252")), key="k")
    assert found.keys == ["Bern"]
    assert all("--encoding" in reject.detail for reject in found.rejects)


def test_keys_stay_text(saved):
    content = "k,a\nx^,1\n007,2\ntotal,3\ntotal,4\n"
    assert read_all(saved(content), key="k").keys == ["x^", "007", "total", "total"]


def test_names_and_keys_stay_as_written(saved):
    names = ["no\u00a0break", "full\u3000width", 'bore 2"']
    content = f'k,{names[0]},{names[1]},"bore 2"""\n"pipe 3""",1,2,3\n'
    found = read_all(saved(content), key="k")
    assert (found.names, found.keys) == (names, ['pipe 3"'])


def test_a_repeated_name_is_never_taken_for_its_twin(saved):
    path = saved("a,a\n1,2\n")
    assert read_all(path).names == ["a (column 1)", "a (column 2)"]
    with pytest.raises(SettingsError, match="did you mean"):
        read_all(path, ["a"])


def test_a_range_selects_flattened_items(saved):
    assert read_all(saved("v[0],v[1],v[2]\n1,2,3\n"), ["v[1:3]"]).values == [[2, 3]]


NOTES = st.text('ab ,;"\n', max_size=6)
ROWS = st.lists(st.tuples(st.floats(-1e99, 1e99), NOTES, st.integers(-999, 999)), max_size=12)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(ROWS, st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]), st.integers(1, 200))
def test_rows_survive_any_block_boundary(saved, rows, separator, ending, block):
    rows = [(0.5, "first", 1), *rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(["anb", *rows])
    with patch.object(source, "BLOCK", block):
        found = read_all(saved(text.getvalue()), ["a", "b"])
    assert found.values == [[a, b] for a, _, b in rows]
    assert found.positions == list(range(len(rows)))


@settings(
    derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.text('12.,;"e- x\0', max_size=8), max_size=5))
def test_no_garbage_harms_the_rows_before_it(saved, lines):
    found = read_all(saved("a,b\n" + "0.5,0.25\n" * 12 + "\n".join(lines)))
    assert found.values[:12] == [[0.5, 0.25]] * 12


def test_joined_files_whose_columns_differ_in_order_are_refused(saved):
    with pytest.raises(ConnectorError, match=r"line 4 .* another order"):
        read_all(saved(CLEAN + "time,host,mem used,cpu\n" + BODY))
