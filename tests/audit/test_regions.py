import datetime

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from crowdfit import MajorityVote, audit, simulate

N_ITEMS = 600
ITEMS = np.arange(N_ITEMS)
TRUTH = ITEMS % 3
INSIDE = ITEMS < 180
WORDS = ["very", "quite"]


def noise(seed, n_features):
    return np.random.default_rng(seed).normal(size=(N_ITEMS, n_features))


@pytest.fixture(scope="module")
def y():
    """A crowd whose annotator 2 guesses on the items marked ``INSIDE``."""
    errors = [[0.1] * 5, [0.1, 0.1, 0.67, 0.1, 0.1]]
    return simulate.biased_coin(TRUTH, INSIDE.astype(int), errors, random_state=0)


@pytest.fixture(scope="module")
def audited(y):
    model = MajorityVote().fit(y)
    return lambda X: audit(model, y, X)


@pytest.mark.parametrize(
    ("values", "where"),
    [
        (ITEMS / 10, "clue is below 18"),
        (-ITEMS - 1, "clue is at least -180"),
        ((ITEMS + 120) % N_ITEMS, "clue is at least 120 and below 300"),
        (np.where(ITEMS % 50 == 7, np.nan, INSIDE), "clue is at least 1"),
        (INSIDE, "clue is 'true'"),
        (np.where(INSIDE, "night", np.where(ITEMS % 2, "day", "dusk")), "clue is 'night'"),
        ([None if inside else "day" for inside in INSIDE], "clue is blank"),
        (
            [f"take {n} is {'Not' if n < 180 else WORDS[n % 2]} good" for n in range(N_ITEMS)],
            "clue contains 'not'",
        ),
        (
            [datetime.date(2024, 1, 1) + datetime.timedelta(n // 60) for n in range(N_ITEMS)],
            "clue is below 2024-01-04",
        ),
    ],
)
def test_a_weak_region_is_said_in_words(audited, y, values, where):
    table = pl.DataFrame(noise(0, 3)).with_columns(item=ITEMS, clue=pl.Series(values))
    result = audited(table.reverse())
    (region,) = result.weak_regions.to_dicts()
    assert (region["annotator"], region["where"]) == (2, where)
    right = y.label_codes[y.annotator_codes == 2] == TRUTH
    assert region["accuracy"] == pytest.approx(right[INSIDE].mean(), abs=0.03)
    assert region["accuracy_elsewhere"] == pytest.approx(right[~INSIDE].mean(), abs=0.03)
    assert all(INSIDE[int(item)] for item in region["examples"])
    assert result.annotators.drop_nulls("weak_where")["annotator"].to_list() == [2]


def test_matrices_name_their_features_by_position(audited):
    matrix = np.column_stack([noise(0, 2), INSIDE])
    assert audited(matrix).weak_regions["where"].to_list() == ["feature 2 is at least 1"]
    found = audited(sparse.csr_array(matrix)).weak_regions
    assert found["where"].to_list() == ["feature 2 is not zero"]


def test_useless_columns_give_no_region(audited):
    table = pl.DataFrame({"same": np.ones(N_ITEMS), "id": ITEMS.astype(str).astype(object) + "x"})
    table = table.with_columns(empty=pl.lit(None, pl.Float64), nested=pl.lit([1, 2]))
    assert audited(table).weak_regions.is_empty()


def test_many_annotators_and_features_raise_no_false_alarm():
    accuracies = np.linspace(0.5, 0.9, 60)
    for seed in range(3):
        y = simulate.confusion_annotators(TRUTH, accuracies, labels_per_item=12, random_state=seed)
        assert audit(MajorityVote().fit(y), y, noise(seed + 10, 60)).weak_regions.is_empty()
