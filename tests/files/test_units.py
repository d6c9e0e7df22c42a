"""Units and magnitude suffixes: one column is one feature in one unit."""

from unittest.mock import patch

import pytest
from numpy.testing import assert_allclose

from streampca_connectors.errors import SettingsError
from streampca_connectors.files import source
from tests.support.tables import read_all


def column(saved, cells, name="a"):
    return saved(f"b\t{name}\n" + "".join(f"0.5\t{cell}\n" for cell in cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["512 MiB", "1.20 GiB", "0"], [512 * 2**20, 1.2 * 2**30, 0]),
        (["35 ms", "1.20 s", "250µs", "1.5 mins", "2 hours"], [0.035, 1.2, 250e-6, 90, 7200]),
        (["30s", "5m", "1m30s"], [30, 300, 90]),
        (["987", "1.02 K", "3 Mil", "-2.5k"], [987, 1020, 3e6, -2500]),
        (["250m", "2"], [0.25, 2]),
        (["512Mi", "1Gi"], [2**29, 2**30]),
        (["512B", "12k", "3M"], [512, 12 * 2**10, 3 * 2**20]),
        (["800 kB/s", "1.5 MB/s"], [8e5, 1.5e6]),
        (["900 kbps", "1.1 Mb/s"], [9e5, 1.1e6]),
        (["45 req/s", "1.2K req/s"], [45, 1200]),
        (["21.5 °C", "-3°C"], [21.5, -3]),
        (["1,200.5 W", "1.3 kW"], [1200.5, 1300]),
    ],
)
def test_one_feature_in_one_unit(saved, cells, values):
    found = read_all(column(saved, cells))
    assert_allclose([row[1] for row in found.values], values)


def test_a_unit_in_the_name_is_the_features(saved):
    found = read_all(column(saved, ["512 MiB", "1.5 GiB", "7"], "memory [MiB]"))
    assert [row[1] for row in found.values] == [512, 1536, 7]
    assert read_all(column(saved, ["45 %"], "busy [%]")).values == [[0.5, 45]]


def test_a_decimal_comma_is_found_before_a_unit(saved):
    assert read_all(saved("a;b\n1,5 s;2,25 kB\n")).values == [[1.5, 2250]]


def test_units_of_different_kinds_are_both_named(saved):
    path = column(saved, ["12 ms", "3 MiB"])
    found = read_all(path)
    assert found.names == ["b"]
    assert "'12 ms' and '3 MiB'" in found.said
    with pytest.raises(SettingsError, match="'12 ms' and '3 MiB'"):
        read_all(path, ["a"])


def test_another_kind_of_unit_after_the_sample_is_missing_and_reported(saved):
    with patch.object(source, "BLOCK", 32):
        found = read_all(column(saved, ["12 ms"] * 9 + ["3 MiB"]))
    assert found.dirty == ["line 11: '3 MiB' in 'a' is in another unit than '12 ms'"]


@pytest.mark.parametrize("cell", ["200 OK", "12 Main St", "3f9a", "2 days ago", "4xx"])
def test_other_words_after_a_number_are_text(saved, cell):
    assert read_all(column(saved, [cell] * 3)).names == ["b"]
