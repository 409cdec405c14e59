import json
from itertools import combinations, permutations

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from crowdfit import (
    Annotations,
    CrowdfitWarning,
    InputError,
    agreement,
    krippendorff_alpha,
    simulate,
)
from crowdfit._metrics import coincidences

KRIPPENDORFF = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
LEVELS = ["nominal", "ordinal", "interval"]


def published(name=int, **options):
    items = zip(*KRIPPENDORFF, strict=True)
    table = [[None if mark == "." else name(mark) for mark in item] for item in items]
    return Annotations.from_wide(table, **options)


def ragged(seed, values=(1, 2, 5, 9)):
    rng = np.random.default_rng(seed)
    truth = rng.choice(values, (40, 1))
    table = np.where(rng.random((40, 5)) < 0.6, truth, rng.choice(values, (40, 5))).astype(float)
    table[rng.random(table.shape) < 0.35] = np.nan
    return table


def alpha_by_enumeration(table, level):
    units = [row[~np.isnan(row)] for row in table if np.sum(~np.isnan(row)) > 1]
    pooled = np.concatenate(units)

    def distance(a, b):
        if level == "ordinal":
            between = np.sum((pooled >= min(a, b)) & (pooled <= max(a, b)))
            return (between - (np.sum(pooled == a) + np.sum(pooled == b)) / 2) ** 2
        return a != b if level == "nominal" else (a - b) ** 2

    known = {(a, b): distance(a, b) for a in set(pooled) for b in set(pooled)}

    def spread(values):
        return sum(known[pair] for pair in permutations(values, 2)) / (len(values) - 1)

    return 1 - sum(map(spread, units)) / spread(pooled)


@pytest.mark.parametrize(
    ("level", "value"), [("nominal", 0.7434), ("ordinal", 0.8154), ("interval", 0.8491)]
)
def test_krippendorffs_published_example(level, value):
    assert krippendorff_alpha(published(), level) == pytest.approx(value, abs=5e-5)
    assert agreement(published()).alpha[level].value == pytest.approx(value, abs=5e-5)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("seed", range(3))
def test_alpha_matches_enumeration_however_items_are_cut_into_runs(level, seed, monkeypatch):
    monkeypatch.setattr(coincidences, "_RUN_ITEMS", 7)
    table = ragged(seed)
    assert krippendorff_alpha(table, level) == pytest.approx(alpha_by_enumeration(table, level))


def test_ordered_levels_follow_the_declared_classes():
    words = ["poor", "fair", "good", "great", "best"]
    in_order = published(lambda mark: words[int(mark) - 1], classes=words)
    alphabetical = published(lambda mark: words[int(mark) - 1])
    assert krippendorff_alpha(in_order, "ordinal") == pytest.approx(0.8154, abs=5e-5)
    assert krippendorff_alpha(in_order, "interval") == pytest.approx(0.8491, abs=5e-5)
    with pytest.warns(CrowdfitWarning, match="order of the classes is a guess"):
        assert krippendorff_alpha(alphabetical, "ordinal") != pytest.approx(0.8154, abs=0.01)


def test_interval_alpha_reads_numbers_in_text_and_survives_large_ones():
    y = published(lambda mark: str(10**9 + int(mark)))
    assert krippendorff_alpha(y, "interval") == pytest.approx(0.8491, abs=5e-5)


def test_an_unused_class_changes_nothing():
    padded = agreement(published(classes=[0, 1, 2, 3, 4, 5]))
    assert padded.alpha == agreement(published()).alpha
    assert padded.per_class.row(0) == (0, 0, None)


def test_fleiss_kappa_and_raw_agreement_match_counted_pairs():
    units = [row[~np.isnan(row)] for row in ragged(0) if np.sum(~np.isnan(row)) > 1]
    raw = np.mean([np.mean([a == b for a, b in combinations(unit, 2)]) for unit in units])
    chance = sum(np.mean([np.mean(unit == value) for unit in units]) ** 2 for value in (1, 2, 5, 9))
    measured = agreement(ragged(0))
    assert measured.items == len(units)
    assert measured.raw.value == pytest.approx(raw)
    assert measured.fleiss_kappa.value == pytest.approx((raw - chance) / (1 - chance))


def test_per_class_agreement_is_specific_agreement_for_two_annotators():
    table = [["yes", "yes"]] * 6 + [["yes", "no"]] * 3 + [["no", "no"]]
    assert agreement(table).summary()["per_class"] == pytest.approx({"no": 2 / 5, "yes": 12 / 15})


def test_cohens_kappa_matches_scikit_learn_on_shared_items():
    table = ragged(1)
    pairs = agreement(table).pairs
    assert len(pairs) == 10
    for first, second, items, same, kappa, _ in pairs.rows():
        both = table[:, [first, second]]
        a, b = both[~np.isnan(both).any(axis=1)].T
        assert (items, same, kappa) == pytest.approx(
            (len(a), np.mean(a == b), cohen_kappa_score(a, b))
        )


def test_cohens_kappa_takes_the_last_of_repeated_labels():
    rows = [(item, who, item % 2) for item in range(6) for who in "ab"]
    frame = pl.DataFrame([(0, "a", 1), *rows], ["item", "annotator", "label"], orient="row")
    pairs = agreement(Annotations.from_frame(frame, repeats="all")).pairs
    assert pairs.rows() == [("a", "b", 6, 1, 1, None)]


def test_pairs_are_limited_to_the_busiest_who_share_enough():
    y = published()
    assert agreement(y, max_annotators=2).pairs.select("annotator", "other").rows() == [(1, 3)]
    assert agreement(y, min_items=10).pairs["items"].to_list() == [10, 10]


@pytest.mark.parametrize(
    ("table", "why"),
    [([["a", None], [None, "b"]], "no item has two"), ([["a", "a"]] * 6, "same class")],
)
def test_an_undefined_statistic_says_why(table, why):
    summary = json.loads(json.dumps(agreement(table).summary(), allow_nan=False))
    assert krippendorff_alpha(table) is None
    for statistic in (summary["fleiss_kappa"], *summary["alpha"].values()):
        assert statistic["value"] is None
        assert why in statistic["why"]


def test_an_undefined_pair_says_why():
    pair = agreement([["a", "a"]] * 6).pairs.row(0, named=True)
    assert pair["kappa"] is None
    assert "same class" in pair["why"]


def test_alphas_interval_covers_the_true_value():
    # Two labels that are each right with chance 0.8 have a correlation of 0.6 ** 2.
    covered = []
    for seed in range(100):
        truth = np.random.default_rng(1000 + seed).integers(2, size=120)
        y = simulate.confusion_annotators(truth, [0.8] * 3, random_state=seed)
        alpha = agreement(y).alpha["nominal"]
        covered.append(alpha.low <= 0.36 <= alpha.high)
    assert 0.89 <= np.mean(covered) <= 0.99


def test_an_unknown_level_lists_the_levels():
    with pytest.raises(InputError, match="'nominal', 'ordinal', 'interval'"):
        krippendorff_alpha(published(), "ratio")
