import datetime
import io
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from crowdfit import Annotations, CrowdfitWarning, InputError
from crowdfit._features.featurizer import Featurizer
from crowdfit._features.join import align_features
from crowdfit._store.codec import decode_model, encode_model
from crowdfit._store.migrations import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("error::crowdfit.CrowdfitWarning")

N = 40
NUMBERS = np.random.default_rng(0).normal(size=(N, 3)) * [1, 10, 1000]


def featurize(table, **options):
    return Featurizer.fit(table, dense=True, **options).transform(table)


def as_csv_text(table):
    return pl.read_csv(io.StringIO(table.write_csv()), infer_schema=False)


@pytest.fixture
def mixed():
    start = datetime.datetime(2024, 1, 1, 8, 30)
    return pl.DataFrame(
        {
            "item": [f"i{n}" for n in range(N)],
            "size": [None, *NUMBERS[1:, 0]],
            "count": np.arange(N) % 7,
            "ripe": [True, False, None, True] * 10,
            "colour": ["red", "green", None, "red"] * 10,
            "postcode": ["007", "010"] * 20,
            "day": [start.date() + datetime.timedelta(n) for n in range(N)],
            "moment": [start + datetime.timedelta(hours=n**2) for n in range(N)],
            "clock": [datetime.time(n % 24, n) for n in range(N)],
        }
    ).with_columns(zoned=pl.col("moment").dt.replace_time_zone("Asia/Tokyo"))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(arrays(float, (6, 3), elements=st.integers(-50, 50).map(float) | st.just(np.nan)))
def test_numbers_are_z_scored_as_scikit_learn_does(numbers):
    with warnings.catch_warnings(action="ignore"):
        expected = np.nan_to_num(StandardScaler().fit_transform(numbers))
    np.testing.assert_allclose(featurize(numbers)[:, :3], expected, atol=1e-9)


def test_a_small_table_by_hand():
    table = pl.DataFrame({"a": [1.0, None, 3.0], "b": ["x", "y", None]})
    #           a, a missing, b blank, x, y
    expected = [[-1, 0, 0, 1, 0], [0, 1, 0, 0, 1], [1, 0, 1, 0, 0]]
    np.testing.assert_allclose(featurize(table), expected)


def test_columns_without_spread_stay_zero_at_prediction():
    table = pl.DataFrame({"a": [1, 3, 2], "same": [0.1] * 3, "empty": [None] * 3})
    new = pl.DataFrame({"a": [2], "same": [99.0], "empty": [5.0]})
    np.testing.assert_allclose(Featurizer.fit(table, dense=True).transform(new), 0, atol=1e-12)


def test_huge_numbers_do_not_overflow():
    np.testing.assert_allclose(featurize(np.array([[1e300], [-1e300]])), [[1], [-1]])


@pytest.mark.parametrize("convert", [as_csv_text, pl.DataFrame.to_pandas])
def test_the_way_a_table_is_stored_does_not_matter(mixed, convert):
    expected = featurize(mixed)
    assert expected.shape == (N, 7 + 2 + 3 + 2)
    np.testing.assert_allclose(featurize(convert(mixed)), expected)
    np.testing.assert_allclose(
        Featurizer.fit(mixed, dense=True).transform(convert(mixed)), expected
    )
    np.testing.assert_allclose(
        Featurizer.fit(convert(mixed), dense=True).transform(mixed), expected
    )


def test_columns_are_matched_by_name_and_rows_stand_alone(mixed):
    featurizer = Featurizer.fit(mixed, dense=True)
    shuffled = mixed.select(mixed.columns[::-1]).with_columns(extra=1).drop("item")
    np.testing.assert_array_equal(featurizer.transform(shuffled[2]), featurize(mixed)[2:3])
    assert featurizer.transform(mixed.clear()).shape == (0, featurizer.blocks["table"].stop)
    assert featurizer.text_columns == ("colour", "postcode")
    with pytest.raises(InputError, match=r"lack columns .*'size', 'colour'"):
        featurizer.transform(mixed.drop("size", "colour"))


def test_arrays_are_matched_by_count():
    frame = pl.DataFrame(NUMBERS, schema=["a", "b", "c"]).with_row_index("item")
    for train, new in ((frame, NUMBERS), (NUMBERS, frame), (NUMBERS, NUMBERS.astype(object))):
        featurizer = Featurizer.fit(train, dense=True)
        np.testing.assert_allclose(featurizer.transform(new), featurize(NUMBERS))
        with pytest.raises(InputError, match=r"2 columns.*trained on 3"):
            featurizer.transform(NUMBERS[:, :2])


def test_a_list_of_mixed_rows_is_a_table():
    np.testing.assert_allclose(featurize([[1, "a"], [3, "b"]]), [[-1, 1, 0], [1, 0, 1]])


@pytest.mark.parametrize(
    "form",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y"),
        *("%B %d, %Y", "%m/%d/%Y %I:%M %p", "%d/%m/%Y %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"),
    ],
)
@pytest.mark.parametrize("padded", [True, False])
def test_dates_as_spreadsheets_write_them(form, padded):
    days = [datetime.date(2024, 1, 2) + datetime.timedelta(11 * n) for n in range(N)]
    written = [day.strftime(form) for day in days]
    written = written if padded else [re.sub(r"(^|[/. -])0(\d)", r"\1\2", text) for text in written]
    featurizer = Featurizer.fit(pl.DataFrame({"day": written}), dense=True)
    expected = featurize(pl.DataFrame({"day": days}))
    np.testing.assert_allclose(featurizer.transform(pl.DataFrame({"day": written})), expected)
    # Alone, the second of January does not show whether its day or its month is first.
    alone = featurizer.transform(pl.DataFrame({"day": written[:1]}))
    np.testing.assert_allclose(alone, expected[:1])


def test_dates_of_unknown_order_draw_a_warning():
    with pytest.warns(CrowdfitWarning, match="month first"):
        scores = featurize(pl.DataFrame({"day": ["2/1/2024", "1/3/2024"]}))
    np.testing.assert_allclose(scores, [[1], [-1]])


def test_version_numbers_are_not_dates():
    assert featurize(pl.DataFrame({"build": ["1.2.3", "1-2-4", "1/2/5"] * 3})).shape == (9, 3)


def test_spellings_of_a_category_are_one_but_short_codes_are_not():
    typed = pl.DataFrame({"colour": ["blue", "BLUE", "Blue.", "blue", "red", "Red"]})
    assert featurize(typed).argmax(axis=1).tolist() == [1, 1, 1, 1, 0, 0]
    assert featurize(pl.DataFrame({"gene": ["AA", "Aa", "aa"]})).tolist() == np.eye(3).tolist()


def test_numbered_categories_stay_categories():
    featurizer = Featurizer.fit(pd.DataFrame({"ward": pd.Categorical([1, 2, 3])}), dense=True)
    for ward in (2, 2.0, "2", " 2.0"):
        assert featurizer.transform(pl.DataFrame({"ward": [ward]})).tolist() == [[0, 1, 0]]


def test_an_unseen_category_is_none_of_the_known():
    featurizer = Featurizer.fit(pl.DataFrame({"c": ["a", "b"]}), dense=True)
    with pytest.warns(CrowdfitWarning, match=r"'c'.*'z'"):
        found = featurizer.transform(pl.DataFrame({"c": ["z", "B", None]}))
    assert found.tolist() == [[0, 0], [0, 1], [0, 0]]


def test_only_the_commonest_categories_get_columns():
    table = pl.DataFrame({"c": [f"town{n}" for n in range(150)] * 3 + ["town149"]})
    with pytest.warns(CrowdfitWarning, match="150 categories"):
        matrix = featurize(table)
    assert matrix.shape[1] == 100
    assert matrix[-1].sum() == 1


def test_a_column_of_vectors_is_the_same_as_its_numbers():
    lists = pl.DataFrame({"v": NUMBERS.tolist()})
    forms = [
        lists,
        pl.DataFrame({"v": NUMBERS}),
        pd.DataFrame({"v": list(NUMBERS)}),
        pl.DataFrame({"v": [str(row) for row in NUMBERS.tolist()]}),
    ]
    for table in forms:
        np.testing.assert_allclose(featurize(table), featurize(NUMBERS))
    assert featurize(pl.DataFrame({"v": [[1, 1], None, [3, 3]]}))[1].tolist() == [0, 0, 1]
    with pytest.raises(InputError, match=r"'v' holds lists of 3 numbers, but has 2 for item 'q'"):
        Featurizer.fit(lists, dense=True).transform(pl.DataFrame({"item": ["q"], "v": [[1, 2]]}))


@pytest.mark.parametrize("values", [[1.0, np.inf], ["1", "-inf"], [[1.0], [np.inf]]])
def test_an_infinite_value_is_named(values):
    with pytest.raises(InputError, match="'dose' is infinite for item 'b'"):
        featurize(pl.DataFrame({"item": ["a", "b"], "dose": values}))


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_an_infinite_cell_of_a_matrix_is_named(convert):
    with pytest.raises(InputError, match="column 1 is infinite for row 2"):
        Featurizer.fit(convert([[0, 1], [1, 0], [0, np.inf]]), dense=False)


def test_a_stray_word_among_numbers_is_named(mixed):
    text = as_csv_text(mixed)
    text[5, "size"] = "NA"
    featurizer = Featurizer.fit(text, dense=True)
    text[7, "size"] = "broken"
    for use in (featurize, featurizer.transform):
        with pytest.raises(
            InputError, match="'size' holds numbers, but has 'broken' for item 'i7'"
        ):
            use(text)


def test_a_frequent_word_among_numbers_is_named_too():
    with pytest.raises(InputError, match="'age' holds numbers, but has 'unknown'"):
        featurize(pl.DataFrame({"age": [*map(str, range(20, 50)), *["unknown"] * 10]}))


def test_grades_with_one_word_are_categories():
    with pytest.warns(CrowdfitWarning, match=r"'rooms' is read as categories.*'3\+'"):
        assert featurize(pl.DataFrame({"rooms": ["1", "2"] * 10 + ["3+"]})).shape == (21, 3)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("review", [f"a few words on number {n}" for n in range(N)], "free text.*text='review'"),
        ("review", [f"这部电影真的非常好看{n}" for n in range(N)], "free text.*text='review'"),
        ("file", [f"clip{n}.wav" for n in range(N)], "looks like an id"),
        ("Unnamed: 0", range(N), "numbers the rows"),
        ("", range(N), "numbers the rows"),
        ("label", [0, 1] * 20, "true label"),
        ("Ground truth", ["a", "b"] * 20, "true label"),
        ("tags", [["a"]] * N, "List"),
    ],
)
def test_columns_that_are_no_features_are_left_out(name, values, message):
    clean = pl.DataFrame(NUMBERS, schema=["a", "b", "c"])
    column = pl.Series(name, values)
    with pytest.warns(CrowdfitWarning, match=message):
        featurizer = Featurizer.fit(clean.with_columns(column), dense=True)
    np.testing.assert_array_equal(featurizer.transform(clean), featurize(clean))
    with pytest.raises(InputError, match=message):
        featurize(column.to_frame())


def test_a_column_that_might_be_the_truth_is_kept_with_a_warning():
    with pytest.warns(CrowdfitWarning, match="'class' is used as a feature"):
        assert featurize(pl.DataFrame({"class": [1, 3]})).tolist() == [[-1], [1]]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.arange(4.0), "reshape"),
        (np.empty((3, 0)), "empty"),
        (pl.DataFrame({"item": [1, 2]}), "empty"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_what_is_no_table_is_refused(features, message):
    with pytest.raises(InputError, match=message):
        featurize(features)


def test_sparse_input_stays_sparse_unless_an_array_is_needed():
    matrix = sparse.coo_matrix([[0.5, 0, -40], [0, 1, 10]])
    featurizer = Featurizer.fit(matrix, dense=False)
    for new in (matrix, matrix.toarray()):
        found = featurizer.transform(new)
        assert found.format == "csr"
        assert found.toarray().tolist() == [[0.5, 0, -1], [0, 1, 0.25]]
    np.testing.assert_array_equal(featurize(matrix), featurize(matrix.toarray()))


def test_a_wide_sparse_matrix_is_reduced_with_its_distances_kept():
    from scipy.spatial.distance import pdist

    matrix = sparse.random_array((20, 5_000), density=0.01, rng=0)
    reduced = featurize(matrix)
    assert reduced.shape == (20, 20)
    ratios = pdist(reduced) / pdist(matrix.toarray())
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-2)


@pytest.mark.parametrize("dense", [True, False])
def test_the_state_is_plain_values(mixed, dense):
    texts = mixed.with_columns(note=pl.format("ripe {} fruit", "item"))
    wide = sparse.random_array((5, 3_000), density=0.01, rng=0)
    for table, text in ((mixed, None), (texts, "note"), (NUMBERS, None), (wide, None)):
        featurizer = Featurizer.fit(table, dense=dense, text=text)
        loaded = Featurizer.from_state(
            decode_model(*encode_model(featurizer.to_state()), {}, FORMAT_VERSION)
        )
        assert abs(loaded.transform(table) - featurizer.transform(table)).max() == 0
        assert loaded.blocks == featurizer.blocks


def test_features_are_joined_by_id_also_from_a_pandas_index():
    y = Annotations.from_wide([["a"], ["b"]])
    frame = pd.DataFrame({"item": ["1", "5", "0"], "x": [10, 50, 0]})
    for features in (frame, frame.set_index("item")):
        assert align_features(features, y)["x"].to_list() == [0, 10]
