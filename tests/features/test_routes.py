"""The same table gives the same features, whichever way it arrives."""

import numpy as np
import polars as pl
import pytest

from crowdfit._features.featurizer import Featurizer
from crowdfit._features.join import align_features
from crowdfit._labels.annotations import Annotations
from crowdfit._read.item_tables import read_features

pytestmark = pytest.mark.filterwarnings("error::crowdfit.CrowdfitWarning")

N = 24
ITEMS = [f"i{n:02}" for n in range(N)]
HALVES = [n + 0.5 for n in range(N)]
# Each column as it is written, and as it is meant.
COLUMNS = {
    "item": (ITEMS, ITEMS),
    "code": (["007", "010", "7"] * 8, pl.Series(["007", "010", "7"] * 8, dtype=pl.Categorical)),
    "price": ([f"${n}.5" for n in range(N)], HALVES),
    "mass": ([f"{n},5" for n in range(N)], HALVES),
    "share": (["12%", "50%", "#DIV/0!"] * 8, [0.12, 0.5, None] * 8),
    "ripe": (["TRUE", "false", "missing"] * 8, [True, False, None] * 8),
    "^m.*$": (["1", "2", "4"] * 8, [1, 2, 4] * 8),
    "*": (["red ", "blue", "red"] * 8, ["red", "blue", "red"] * 8),
    "^.*$": (["a fine film", "a dull one"] * 12,) * 2,
}
WRITTEN, MEANT = (pl.DataFrame({k: v[side] for k, v in COLUMNS.items()}) for side in (0, 1))
TEXT = "^.*$"


def arrive(route, folder):
    if route in ("polars", "pandas"):
        return WRITTEN if route == "polars" else WRITTEN.to_pandas()
    path = folder / f"features.{route}"
    if route == "xlsx":
        import xlsxwriter

        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([WRITTEN.columns, *WRITTEN.rows()]):
                sheet.write_row(number, 0, row)
    else:
        getattr(WRITTEN, f"write_{route}")(path)
    return read_features(path, keep_text=(TEXT,))


@pytest.mark.parametrize("route", ["csv", "parquet", "ndjson", "xlsx", "polars", "pandas"])
def test_every_route_gives_the_meant_features(route, tmp_path):
    y = Annotations.from_frame(pl.DataFrame({"item": ITEMS, "annotator": "a", "label": "x"}))
    table = align_features(arrive(route, tmp_path), y)
    meant, found = (Featurizer.fit(each, dense=True, text=TEXT) for each in (MEANT, table))
    assert found.table.columns == meant.table.columns
    assert found.text_columns == ("code", "*", TEXT)
    for featurizer, new in ((found, table), (found, MEANT), (meant, table)):
        np.testing.assert_allclose(featurizer.transform(new), meant.transform(MEANT), atol=1e-12)


def test_repeated_rows_under_names_that_look_like_patterns():
    y = Annotations.from_frame(pl.DataFrame({"item": ITEMS, "annotator": "a", "label": "x"}))
    assert align_features(WRITTEN[[*range(N), 0]], y).rows() == WRITTEN.rows()


def test_a_column_that_was_trained_as_numbers_takes_leading_zeros():
    featurizer = Featurizer.fit(pl.DataFrame({"x": [7, 9]}), dense=True)
    assert featurizer.transform(pl.DataFrame({"x": ["007", "009"]})).tolist() == [[-1], [1]]
