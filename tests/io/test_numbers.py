"""The numbers in a column of text."""

import numpy as np
import polars as pl
import pytest

from crowdfit import CrowdfitWarning
from crowdfit._columns.numbers import parse_numbers

pytestmark = pytest.mark.filterwarnings("error::crowdfit.CrowdfitWarning")

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([1, None], [1, NAN]),
        (["1,5", "-0,25", "3", "1,2E-3"], [1.5, -0.25, 3, 0.0012]),
        (["1.234,5", "1 234,5", "1.250"], [1234.5, 1234.5, 1250]),
        (["1,234.5", "1,234,567", "1'234.5", "1,250"], [1234.5, 1234567, 1234.5, 1250]),
        (["1.5", "2,5", "1,250"], [1.5, 2.5, 1.25]),
        ([" 1.5 ", "\u22122", "\uff13", "+4", "007"], [1.5, -2, 3, 4, 7]),
        (["1", "NA", "n/a", "?", "#DIV/0!", "", "NaN", "-", None], [1, *[NAN] * 8]),
        (["(3.5)", "2-", "$1,200.50", "-4 €"], [-3.5, -2, 1200.5, -4]),
        (["12,5 %", "50%", "n/a"], [0.125, 0.5, NAN]),
        (["50%", "40"], [NAN, 40]),
        (["TRUE", "false", ""], [1, 0, NAN]),
        (["$", "1.2.3", "1,2,3", "1 2", "3+", ",", "2,5"], [*[NAN] * 6, 2.5]),
    ],
)
def test_spellings(cells, values):
    np.testing.assert_array_equal(parse_numbers(pl.Series(cells)), values)


@pytest.mark.parametrize(
    ("cell", "mark", "value"), [("1,234", ".", 1234), ("1,234", ",", 1.234), ("1.234", ",", 1234)]
)
def test_an_unclear_mark_is_reported(cell, mark, value):
    with pytest.warns(CrowdfitWarning, match=f"'{cell}' was read as {value}"):
        assert parse_numbers(pl.Series([cell, "12"]), mark).tolist() == [value, 12]
