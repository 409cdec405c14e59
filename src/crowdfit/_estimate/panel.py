"""``panel``: the fewest, or the cheapest, annotators who are as good as all of them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl

from crowdfit._checks.gold_sample import GoldSample, gold_sample, is_labelled, lacks_gold
from crowdfit._columns.encode import encode, is_frame, is_pandas
from crowdfit._columns.ids import id_texts, match_ids
from crowdfit._columns.numbers import parse_numbers
from crowdfit._columns.wording import count
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import note, warn
from crowdfit._em.remote import AnyPlace
from crowdfit._estimate.cross_fit import fit_default, held_out_fits
from crowdfit._estimate.intervals import gain_interval
from crowdfit._estimate.item_values import values_at
from crowdfit._estimate.panel_result import TOLERANCE, Panel
from crowdfit._estimate.panel_search import CandidateLabels, grow_panels, vote
from crowdfit._labels.annotations import (
    Annotations,
    GoldLike,
    LabelsLike,
    as_annotations,
    keep_annotators,
    read_log,
    votes_of,
)
from crowdfit._labels.fitting import check_fittable
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._read.tables.headers import find_name

if TYPE_CHECKING:
    import pandas as pd

CostsLike: TypeAlias = "Mapping[Any, float] | pd.Series | pl.DataFrame | pd.DataFrame | None"

_LEAST_SHARE = 0.8
_FEWEST_GOLD = 30
_MOST_ITEMS = 5_000
# Gold rejects a panel that falls short by this many standard errors: one chance in ten, by luck.
_VETO = 1.28


def panel(y: LabelsLike, gold: GoldLike = None, *, costs: CostsLike = None) -> Panel:
    """Find the smallest panel of annotators whose vote is within a point of everyone's consensus.

    The search is repeated with each fifth of the gold held out, and is judged on that fifth.

    Parameters
    ----------
    y : Annotations, DataFrame or array-like of shape (n_items, n_annotators)
        Nominal or ordinal labels. The candidates are those who labelled 80% of the items or more.
    gold : dict, Series or DataFrame, optional
        True labels for at least 30 items drawn at random, as for :func:`crowdfit.estimate`.
    costs : dict, Series or DataFrame, optional
        What one label costs from each candidate. A frame has the columns ``annotator`` and
        ``cost``. With costs, the cheapest panel is chosen.

    Returns
    -------
    Panel
        With ``annotators``, ``accuracy``, ``accuracy_of_all``, their ``difference`` with its
        ``low`` and ``high``, ``cost``, and the table of panels ``tried``.

    Raises
    ------
    InputError
        If there are too few candidates or gold items, or a candidate has no cost.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> truth = [0, 1, 2] * 200
    >>> y = simulate.confusion_annotators(truth, [0.6, 0.6, 1.0, 0.6], random_state=0)
    >>> panel(y, dict(enumerate(truth[:100]))).annotators
    [2]
    """
    check_not_forked()
    given = as_annotations(y, gold)
    labels = _candidates_only(given)
    prices, sample = _prices(costs, labels.annotators), gold_sample(labels)
    if len(sample.rows) < _FEWEST_GOLD:
        raise InputError(
            f"Choosing a panel needs gold for {_FEWEST_GOLD} items or more, and there is gold for "
            f"{len(sample.rows)}. crowdfit sample draws them."
        )
    # Gold was picked, if it was, by everyone's labels.
    sample = sample._replace(fault=gold_sample(given).fault or sample.fault)
    if sample.fault:
        warn(f"{sample.fault} The panel may suit only such items. crowdfit sample draws others.")
    tried, accuracy_of_all = _try_panels(labels, sample, prices)
    everyone = {"annotators": labels.annotators.tolist(), "cost": float(prices.sum())}
    everyone |= {"accuracy": accuracy_of_all, "agreement": 1.0}
    everyone |= dict.fromkeys(("difference", "low", "high"), 0.0)
    best = next(tried.filter("good_enough").iter_rows(named=True), everyone)
    return Panel(
        **{name: best[name] for name in everyone},
        candidates=len(prices),
        accuracy_of_all=accuracy_of_all,
        cost_of_all=float(prices.sum()),
        gold_items=len(sample.rows),
        tried=tried,
    )


def panel_applies(y: AnyPlace, sample: GoldSample) -> bool:
    """Whether ``panel`` would have something to choose among annotators who have names."""
    enough = y.kind in ("nominal", "ordinal") and len(sample.rows) >= _FEWEST_GOLD
    return enough and bool(_is_candidate(y, sample.n_items).sum() > 2)


def _is_candidate(y: AnyPlace, n_labelled: int) -> Array:
    """Mark those who labelled nearly everything, unless they are only a few in a crowd."""
    counts = y.labels_per_annotator()
    busy = counts >= _LEAST_SHARE * n_labelled
    return busy & (2 * counts[busy].sum() >= y.n_labels)


def _candidates_only(y: Annotations) -> Annotations:
    if not isinstance(votes_of(y).scale, Nominal):
        raise InputError(f"A panel is chosen for nominal or ordinal labels, not {y.kind} ones.")
    if read_log(y).anonymous:
        raise InputError("The votes are anonymous, so there are no annotators to choose from.")
    check_fittable(y)
    if (kept := _is_candidate(y, is_labelled(y).sum())).sum() < 2:
        raise InputError(
            "A panel is chosen among annotators who label the same items. It needs two or more "
            f"who each labelled {_LEAST_SHARE:.0%} of them, and together gave half of the labels. "
            "crowdfit aggregate ranks a crowd like this one."
        )
    if not kept.all():
        left_out = count(int((~kept).sum()), "annotator")
        note(f"Left out {left_out} who labelled under {_LEAST_SHARE:.0%} of the items.")
    return keep_annotators(y, kept, "annotator is no candidate")


def _prices(costs: Any, annotators: Array) -> Array:
    """Each annotator's cost."""
    if costs is None:
        return np.ones(len(annotators))
    if isinstance(costs, Mapping):
        who, cells = encode(list(costs)), encode(list(costs.values()))
    elif is_frame(costs):
        names = [find_name(costs.columns, name) for name in ("annotator", "cost")]
        if None in names:
            raise InputError(
                f"The costs have the columns {show_some(costs.columns)}. Call two of them "
                "'annotator' and 'cost'."
            )
        who, cells = (encode(costs[name]) for name in names)
    elif is_pandas(costs):
        who, cells = encode(costs.index), encode(costs)
    else:
        raise InputError("Give the costs as a dict from annotator to cost, or as a frame.")
    places = who.recode(match_ids(who.values, annotators), annotators).codes
    given = np.append(parse_numbers(pl.Series("cost", id_texts(cells.values))), np.nan)[cells.codes]
    places, given, prices = places[places >= 0], given[places >= 0], np.full(len(annotators), -1.0)
    prices[places] = given
    if (bad := ~(np.isfinite(prices) & (prices >= 0))).any():
        raise InputError(
            f"The costs have no number of 0 or more for {show_some(annotators[bad])}. Give one "
            "for every annotator."
        )
    if (twice := np.unique(places[prices[places] != given])).size:
        raise InputError(f"There are two costs for {show_some(annotators[twice])}. Keep one.")
    return prices


def _label_matrix(y: Annotations) -> Array:
    labels = np.full((len(y), len(y.annotators)), -1)
    labels[y.item_codes, y.annotator_codes] = y.label_codes
    return labels


def _try_panels(y: Annotations, sample: GoldSample, prices: Array) -> tuple[pl.DataFrame, float]:
    """The table of panels, and the held-out accuracy of everyone's consensus."""
    assert y.gold_codes is not None
    rows, n_classes = sample.rows, len(y.classes)
    gold, weights = y.gold_codes[rows], sample.weights + 1
    pool = np.concatenate([rows, np.flatnonzero(lacks_gold(y))])
    items = np.random.default_rng(0).permutation(pool)[:_MOST_ITEMS]
    labels = CandidateLabels.of(_label_matrix(y[rows]), _label_matrix(y[items]))

    by_fold, all_right = [], np.zeros(len(rows))
    proba = np.zeros((len(items), n_classes))
    for fold, consensus in held_out_fits(fit_default, y, rows):
        fitted = values_at(consensus, y, items)
        others = weights.copy()
        others[fold] = 0
        panels = grow_panels(labels, gold, others, fitted.argmax(axis=1), prices)
        answers = [vote(labels.gold_items[fold], members, n_classes) for members in panels]
        by_fold.append((fold, np.array(answers) == gold[fold]))
        all_right[fold] = values_at(consensus, y, rows)[fold].argmax(axis=1) == gold[fold]
        proba += fitted * ~np.isin(items, np.delete(rows, fold))[:, None]
    proba /= proba.sum(axis=1, keepdims=True)

    panels = grow_panels(labels, gold, weights, proba.argmax(axis=1), prices)
    right = np.zeros((len(rows), len(panels)))
    for fold, matches in by_fold:
        right[fold] = matches.T
    # The folds may have chosen better panels, whose scores this one must not borrow.
    own = np.array([vote(labels.gold_items, one, n_classes) == gold for one in panels]).T
    right = np.where(weights @ own < weights @ right, own, right)
    difference, low, high = gain_interval(right - all_right[:, None], weights)
    answers_given = np.array([vote(labels.other_items, one, n_classes) for one in panels])
    chances = proba[np.arange(len(items)), answers_given] * (answers_given >= 0)
    expected = chances.mean(axis=1) - proba.max(axis=1).mean()
    vetoed = difference + _VETO / 1.96 * (high - difference) < -TOLERANCE
    proved = (low >= -TOLERANCE) & (sample.fault is None)
    table = pl.DataFrame(
        {
            "annotators": [y.annotators[members].tolist() for members in panels],
            "size": [len(members) for members in panels],
            "cost": [float(prices[members].sum()) for members in panels],
            "accuracy": weights @ right / weights.sum(),
            "difference": difference,
            "low": pl.Series([None] * len(low) if sample.fault else low, dtype=pl.Float64),
            "high": pl.Series([None] * len(high) if sample.fault else high, dtype=pl.Float64),
            "agreement": np.mean(answers_given == proba.argmax(axis=1), axis=1),
            "expected_difference": expected,
            "good_enough": proved | ((expected >= -TOLERANCE) & ~vetoed),
        },
        strict=False,
    )
    table = table.unique("annotators", keep="first", maintain_order=True)
    table = table.sort("cost", "size", maintain_order=True)
    return table, float(weights @ all_right / weights.sum())
