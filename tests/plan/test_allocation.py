"""What every plan of classes promises, and its gains against enumeration."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import crowdfit
from crowdfit import Annotations, AutoAggregator, CrowdfitWarning, InputError, plan, simulate
from crowdfit._labels.annotations import keep_labels
from crowdfit._plan.allocate import allocate
from crowdfit._plan.classes import ClassGains
from crowdfit._plan.gains import gain

pytestmark = pytest.mark.filterwarnings("ignore:The budget is")

TRUTH = np.arange(600) % 3
ACCURACIES = [0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.34, 0.34]


@pytest.fixture(scope="module")
def full():
    return simulate.confusion_annotators(TRUTH, ACCURACIES, random_state=0)


@pytest.fixture(scope="module")
def y(full):
    turns = np.random.default_rng(0).random((len(full), 8)).argsort(axis=1).ravel()
    return keep_labels(full, turns < 2)


@pytest.fixture(scope="module")
def model(y):
    return AutoAggregator().fit(y)


def pairs_of(table):
    return set(table.select("item", "annotator").rows())


def known_gains(proba, confusion):
    asked = sparse.csr_array((len(proba), len(confusion)), dtype=bool)
    return ClassGains(
        proba, confusion, np.arange(len(confusion)), asked, np.zeros(len(proba), bool)
    )


def outcomes(belief, matrices):
    """The joint chance of each class with each possible list of labels."""
    for labels in itertools.product(range(len(belief)), repeat=len(matrices)):
        yield belief * np.prod([m[:, at] for m, at in zip(matrices, labels, strict=True)], axis=0)


def test_a_first_gain_is_the_expected_fall_in_impurity():
    rng = np.random.default_rng(0)
    confusion = 0.5 * np.eye(4) + 0.5 * rng.dirichlet(np.ones(4), (3, 4))
    gains = known_gains(rng.dirichlet(np.ones(4), 5), confusion)
    for item, who in itertools.product(range(5), range(3)):
        belief = gains.proba[item]
        after = sum(j.sum() - j @ j / j.sum() for j in outcomes(belief, gains.confusion[[who]]))
        information = gains.information(np.array([item]), np.array([who]))
        assert gain(gains.doubt[item], 0, information) == pytest.approx(1 - belief @ belief - after)


def test_the_simulated_accuracy_is_that_of_enumeration():
    rng = np.random.default_rng(0)
    confusion = 0.5 * np.eye(3) + 0.5 * rng.dirichlet(np.ones(3), (3, 3))
    gains = known_gains(rng.dirichlet(np.ones(3), 20), confusion)
    exact = np.mean([sum(j.max() for j in outcomes(p, gains.confusion)) for p in gains.proba])
    tasks, annotators = np.repeat(np.arange(20), 3), np.tile(np.arange(3), 20)
    assert gains.forecast(tasks, annotators, rng) == pytest.approx(exact, abs=0.01)


def test_rounds_buy_nearly_what_one_label_at_a_time_would():
    rng = np.random.default_rng(0)
    accuracy = rng.uniform(0.55, 0.95, (6, 1, 1))
    confusion = accuracy * np.eye(2) + (1 - accuracy) * (1 - np.eye(2))
    gains = known_gains(rng.dirichlet([0.3, 0.3], 300), confusion)
    information = gains.information(*np.indices((300, 6)).reshape(2, -1)).reshape(300, 6)
    planned, room, total = np.zeros((300, 1)), np.full(6, 100), 0
    for _ in range(400):
        worth = gain(gains.doubt[:, None], planned, information) * (room > 0)
        item, who = np.unravel_index(worth.argmax(), worth.shape)
        total, room[who] = total + worth.max(), room[who] - 1
        planned[item] += information[item, who]
        information[item, who] = 0
    chosen = allocate(gains, 400, rng, capacity=np.full(6, 100))
    assert chosen.gains.sum() == pytest.approx(total, rel=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_random_limits_are_kept_and_all_that_they_allow_is_used(model, y, seed):
    rng = np.random.default_rng(seed)
    y, people = y[: rng.integers(5, 60)], np.arange(rng.integers(8, 12))
    every = pl.DataFrame(
        list(itertools.product(y.items, people)), ["item", "annotator"], orient="row"
    )
    candidates = every.sample(fraction=0.4, seed=seed) if seed % 2 else None
    limits = dict(zip(people.tolist(), rng.integers(0, 30, len(people)).tolist(), strict=True))
    gold, budget = {0: 0, 1: 1}, int(rng.choice([1, 7, 50, 10**9]))
    table = plan(model, y, budget=budget, candidates=candidates, capacity=limits, gold=gold)
    free = pairs_of(every if candidates is None else candidates) - pairs_of(y.to_frame())
    free = {pair for pair in free if pair[0] not in gold}
    possible = sum(min(most, sum(who == p for _, p in free)) for who, most in limits.items())
    assert table.columns == ["item", "annotator", "gain"]
    assert len(pairs_of(table)) == len(table) == min(budget, possible)
    assert pairs_of(table) <= free
    assert all(n <= limits[who] for who, n in table["annotator"].value_counts().rows())
    assert table["gain"].is_sorted(descending=True)
    assert (table["gain"] >= 0).all()


def test_a_large_crowd_is_searched_until_somebody_is_free():
    rng = np.random.default_rng(0)
    gains = known_gains(np.full((3, 2), 0.5), np.tile([[0.8, 0.2], [0.2, 0.8]], (3000, 1, 1)))
    gains.asked = sparse.csr_array(np.arange(3000) != np.array([[5], [1500], [2999]]))
    chosen = allocate(gains, 10, rng)
    assert sorted(zip(chosen.tasks, chosen.annotators, strict=True)) == [
        (0, 5),
        (1, 1500),
        (2, 2999),
    ]


@pytest.mark.parametrize("method", [AutoAggregator, crowdfit.DawidSkene, crowdfit.MajorityVote])
def test_the_plan_beats_buying_at_random(full, y, method):
    frame, keys = full.to_frame(), ["item", "annotator"]
    unbought = frame.join(y.to_frame(), on=keys, how="anti")
    planned = unbought.join(plan(method().fit(y), y, budget=300), on=keys, how="semi")
    errors = [
        np.mean(AutoAggregator().fit(pl.concat([y.to_frame(), more])).labels_ != TRUTH)
        for more in (planned, unbought.sample(300, seed=0))
    ]
    assert errors[0] < 0.75 * errors[1]


def test_work_is_spread_over_the_good_annotators(model, y):
    load = np.bincount(plan(model, y, budget=200)["annotator"], minlength=8)
    assert load.max() <= 80
    assert load[:3].min() >= 20
    assert load[6:].sum() <= 4


def test_an_items_later_labels_gain_less_and_other_items_get_their_turn():
    confusion = np.tile([[0.8, 0.2], [0.2, 0.8]], (6, 1, 1))
    gains = known_gains(np.array([[0.5, 0.5], [0.7, 0.3]]), confusion)
    chosen = allocate(gains, 6, np.random.default_rng(0))
    assert chosen.tasks.tolist() == [0, 1, 0, 1, 0, 1]
    assert (np.diff(chosen.gains) < 0).all()
    # From an even belief, the second gain is exact too.
    after = sum(j.sum() - j @ j / j.sum() for j in outcomes(gains.proba[0], gains.confusion[:2]))
    assert chosen.gains[[0, 2]].sum() == pytest.approx(0.5 - after)


def test_a_seed_gives_one_plan(model, y):
    assert plan(model, y, budget=50).equals(plan(model, y, budget=50))


@pytest.mark.parametrize("through", ["capacity", "candidates"])
def test_newcomers_are_tried_on_labelled_items(model, y, through):
    people = [*range(8), "new"]
    every = pl.DataFrame({"item": y.items}).join(
        pl.DataFrame({"annotator": list(map(str, people))}), how="cross"
    )
    given = {"capacity": pd.Series(500, people), "candidates": every}[through]
    table = plan(model, y, budget=100, **{through: given})
    assert 10 <= (table["annotator"] == "new").sum() <= 30


def test_unlabelled_items_are_planned_even_where_one_class_is_nearly_certain():
    y = simulate.confusion_annotators(
        np.arange(400) % 20 == 0, [0.9] * 5, labels_per_item=2, random_state=0
    )
    table = plan(AutoAggregator().fit(y), y, budget=10, items=[5, 1000, 1001])
    assert {1000, 1001} <= set(table["item"])


def test_gold_that_the_fit_saw_is_passed_over(y):
    gold = dict(enumerate(TRUTH[:300].tolist()))
    assert plan(AutoAggregator().fit(y, gold), y, budget=10_000)["item"].min() == 300


def test_labels_that_came_after_the_fit_count(model, full):
    later = keep_labels(full, full.annotator_codes < 7)
    doubtful = np.argsort(model.predict_proba(later).max(axis=1))[:30]
    assert set(plan(model, later, budget=5)["item"]) <= set(doubtful)


def test_a_near_copy_is_no_second_opinion():
    rng = np.random.default_rng(0)
    wide = simulate.confusion_annotators(TRUTH, [0.8] * 5, random_state=0).label_codes
    wide = wide.reshape(-1, 5).astype(float)
    wide = np.column_stack([wide, wide[:, 0]])
    wide[300:][rng.random((300, 6)) < 0.6] = np.nan
    y = Annotations.from_wide(wide)
    for model in (AutoAggregator().fit(y), crowdfit.DawidSkene().fit(y)):
        table = plan(model, y, budget=10_000)
        twins = table.filter(pl.col("annotator").is_in([0, 5]))["item"]
        assert sorted(twins) == np.flatnonzero(np.isnan(wide[:, [0, 5]]).all(axis=1)).tolist()
        asked = crowdfit.audit(model, y).review.filter(pl.col("ask_next").is_in([0, 5]))["item"]
        assert set(asked) <= set(twins)


def test_ask_next_is_spread_over_people():
    y = simulate.confusion_annotators(
        np.arange(2000) % 2, np.linspace(0.8, 0.95, 10), labels_per_item=2, random_state=0
    )
    asked = crowdfit.audit(AutoAggregator().fit(y), y).review.drop_nulls("ask_next")
    assert not set(asked.select("item", "ask_next").rows()) & pairs_of(y.to_frame())
    for head in (asked, asked[:100]):
        assert head["ask_next"].value_counts()["count"].max() < 0.4 * len(head)


def test_features_show_doubtful_items_and_who_is_good_where():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    truth = (X[:, 0] + 0.3 * rng.normal(size=1000) > 0).astype(int)
    north = X[:, 1] > 0
    accuracy = np.column_stack([np.where(north, 0.97, 0.55), np.where(north, 0.55, 0.97)])
    accuracy = np.column_stack([accuracy, np.full(1000, 0.7)])
    y = Annotations.from_wide(
        np.where(rng.random((1000, 3)) < accuracy, truth[:, None], 1 - truth[:, None])[:700]
    )
    features = pl.DataFrame({"item": np.arange(1000), "a": X[:, 0], "b": X[:, 1]})
    model = crowdfit.MAMAE().fit(features, y)
    table = plan(model, y, features, budget=60, capacity=60).unique("item", keep="first")
    items = table["item"].to_numpy()
    assert np.abs(X[items, 0]).mean() < 0.5 * np.abs(X[:, 0]).mean()
    assert np.mean(table["annotator"].to_numpy() == np.where(north[items], 0, 1)) > 0.75


def test_a_budget_that_cannot_be_spent_is_said_so(model, y):
    with pytest.warns(CrowdfitWarning, match="only 16 can be asked for: everyone has reached"):
        plan(model, y, budget=17, capacity=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": 0}, "budget must be a whole number of at least 1"),
        ({"capacity": 1.5}, "capacity must be a whole number"),
        ({"capacity": "ten"}, "a dict by annotator"),
        ({"capacity": {0: -1}}, "The capacity of '0' is '-1'"),
        ({"candidates": [(0, 1)]}, "must be a Polars or pandas frame"),
        ({"items": "ids.csv"}, "must be a list of ids"),
        ({"X": np.zeros((3, 2))}, "The features have 3 rows"),
    ],
)
def test_bad_arguments_are_named(model, y, arguments, message):
    with pytest.raises(InputError, match=message):
        plan(model, y, **{"budget": 5} | arguments)
