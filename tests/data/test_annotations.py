import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from crowds import blobs, from_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold, train_test_split

from crowdfit import Annotations, CrowdfitWarning, InputError

ROWS = [("b10", "ann", "cat"), ("b2", "ann", "dog"), ("b2", "bo", "cat"), ("a", "bo", "dog")]
triples = st.lists(
    st.tuples(st.integers(0, 6), st.sampled_from("pqr"), st.sampled_from("xyz")), min_size=1
)


def votes(y):
    return sorted(y.to_frame().rows())


@pytest.mark.parametrize("library", [pd, pl])
def test_a_long_frame_keeps_the_users_ids(library):
    columns = {"task": [30, 4, 4], "worker": ["007", "7", "007"], "label": [True, False, True]}
    y = Annotations.from_frame(library.DataFrame(columns))
    assert y.items.tolist() == [4, 30]
    assert y.annotators.tolist() == ["007", "7"]
    assert votes(y) == [(4, "007", True), (4, "7", False), (30, "007", True)]


def test_text_ids_sort_naturally():
    assert from_rows(ROWS).items.tolist() == ["a", "b2", "b10"]


def test_a_wide_table_keeps_its_row_order_and_its_empty_rows():
    table = pd.DataFrame({"ann": [1, np.nan, 0], "bo": [1, np.nan, np.nan]}, index=["z", "m", "a"])
    y = Annotations.from_wide(table)
    assert y.items.tolist() == ["z", "m", "a"]
    assert y.labels_per_item().tolist() == [2, 0, 1]
    assert votes(y) == [("a", "ann", 0), ("z", "ann", 1), ("z", "bo", 1)]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(triples)
def test_repeat_rules_match_a_dictionary(rows):
    for rule, ordered in (("last", rows), ("first", rows[::-1])):
        kept = {(item, annotator): label for item, annotator, label in ordered}
        y = from_rows(rows, repeats=rule)
        assert votes(y) == sorted((*pair, label) for pair, label in kept.items())
        assert y._log.summary(y.n_labels)["rows_read"] == len(rows)
    assert votes(from_rows(rows, repeats="all")) == sorted(rows)


@pytest.mark.parametrize(
    ("n_items", "n_annotators"), [(5, 3), (2**15 - 1, 2**15 - 1), (2**15, 2**15), (2**17, 2**17)]
)
def test_rows_are_grouped_alike_on_each_side_of_32_bits(n_items, n_annotators):
    rng, size = np.random.default_rng(0), max(n_items, n_annotators)
    rows = np.column_stack(
        [
            np.arange(size) % n_items,
            rng.permutation(size) % n_annotators,
            rng.integers(4, size=size),
        ]
    )
    frame = pl.DataFrame(rng.permutation(rows), ["item", "annotator", "label"], orient="row")
    y = Annotations.from_frame(frame, item="item", annotator="annotator", label="label")
    assert y.to_frame().rows() == sorted(frame.rows())


def test_memory_follows_the_labels_not_items_times_annotators():
    n = 20_000
    ids = np.arange(n)
    y = Annotations.from_frame(pl.DataFrame({"item": ids, "annotator": ids, "label": ids % 2}))
    assert len(pickle.dumps(y)) < 40 * n


def test_it_cannot_be_changed_in_place():
    with pytest.raises(ValueError, match="read-only"):
        from_rows(ROWS).label_codes[0] = 1


def test_splitters_keep_rows_together_with_every_class_and_annotator():
    features, truth, y = blobs()
    y = y.with_gold({0: truth[0], 50: truth[50]})
    train_x, test_x, train_y, test_y = train_test_split(features, y, random_state=0)
    assert np.array_equal(train_x, features[train_y.items])
    assert np.array_equal(test_x, features[test_y.items])
    assert sorted(votes(train_y) + votes(test_y)) == votes(y)
    assert train_y.gold | test_y.gold == y.gold
    for _, rows in KFold(45).split(features, y):
        assert np.array_equal(y[rows].classes, y.classes)
        assert np.array_equal(y[rows].annotators, y.annotators)


def test_min_share_keeps_an_annotator_who_is_exactly_at_it():
    rows = [(n, "all", n % 2) for n in range(700)]
    rows += [(n, "edge", 0) for n in range(105)] + [(n, "under", 0) for n in range(104)]
    y = from_rows(rows).with_min_share(0.15)
    assert y.annotators.tolist() == ["all", "edge"]
    assert y.labels_per_annotator().tolist() == [700, 105]
    assert y._log.dropped == {"annotator below the minimum share": 104}


@pytest.mark.parametrize(
    "gold",
    [
        {"b2": "cat", "elsewhere": "dog"},
        pd.Series({"b2": "Cat "}),
        pl.DataFrame({"item": ["b2", "a", "b2"], "label": ["cat", None, "cat"]}),
    ],
)
def test_gold_joins_by_id_in_any_form(gold):
    assert from_rows(ROWS).with_gold(gold).gold == {"b2": "cat"}


def test_integer_gold_joins_the_same_digits_as_text():
    y = from_rows([("7", "a", "1"), ("007", "a", "0")])
    assert y.with_gold({7: 1.0}).gold == {"7": "1"}


def test_a_class_that_only_gold_has_is_added():
    with pytest.warns(CrowdfitWarning, match="'fox'"):
        y = from_rows(ROWS).with_gold({"a": "fox", "b2": "cat"})
    assert y.classes.tolist() == ["cat", "dog", "fox"]


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"nowhere": "cat"}, "No gold label matches"),
        ({"a": 1}, "none of the classes"),
        (pl.DataFrame({"item": ["a", "a"], "label": ["cat", "dog"]}), "different labels"),
        (["cat", "dog", "cat"], "joined by id"),
    ],
)
def test_unusable_gold_is_refused(gold, message):
    with pytest.raises(InputError, match=message):
        from_rows(ROWS).with_gold(gold)
