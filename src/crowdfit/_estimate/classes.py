"""Class shares, the accuracy of the consensus, and that of each annotator."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.result import Audit
from crowdfit._checks.gold_sample import GoldSample, vote_shares
from crowdfit._columns.ids import id_texts
from crowdfit._columns.wording import percent, quote
from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn
from crowdfit._estimate.answers import answers_of
from crowdfit._estimate.cross_fit import FOLDS, Refit, fit_without_gold, held_out_fits, proba_of
from crowdfit._estimate.intervals import Interval, correct, share_interval
from crowdfit._estimate.result import estimate_rows
from crowdfit._labels.annotations import Annotations
from crowdfit._store.estimator import Tags, tags_of

# A classifier takes far longer to fit than an aggregator.
_FOLDS_WITH_FEATURES = 3
# Up to this share of changed labels, it is as good to widen the interval as to fit again.
_FEW_CHANGES = 0.005


def estimate_classes(
    model: Any, y: Annotations, sample: GoldSample, audit: Audit[Any], refit: Refit
) -> pl.DataFrame:
    """The rows of ``estimates.csv`` for a model that was fitted to ``y`` and its gold."""
    # The audit owns these figures, so that the two tables cannot differ.
    people = audit.annotators.filter(pl.col("labels") > 0)
    skill = Interval(*people.select("accuracy", "accuracy_low", "accuracy_high").to_numpy().T)
    rows = estimate_rows("annotator_accuracy", skill, id_texts(people["annotator"].to_numpy()))
    items = estimate_items(model, y, sample, audit, refit)
    if not sample.fault:
        _warn_if_outdone(items, rows.filter(2 * people["labels"] >= len(y)))
    return pl.concat([items, rows])


def _warn_if_outdone(items: pl.DataFrame, busy: pl.DataFrame) -> None:
    """A fit follows a majority that errs together, even where the gold shows who is right."""
    *_, consensus, _, high = items.row(by_predicate=pl.col("quantity") == "consensus_accuracy")
    better = busy.filter(pl.col("estimate") > high, pl.col("low") > consensus)
    for _, name, accuracy, *_ in better.top_k(1, by="estimate").rows():
        warn(
            f"By the gold, the annotator {quote(name)} alone is right on {percent(accuracy)} of "
            f"their items, and the consensus on only {percent(consensus)}. The others may share "
            "their errors, and so outvote the better one. Prefer that annotator's labels, or let "
            "crowdfit panel choose whom to keep."
        )


def estimate_items(
    model: Any, y: Annotations, sample: GoldSample, audit: Audit[Any], refit: Refit
) -> pl.DataFrame:
    """The rows that describe the items, which are all that multi-label answers have."""
    delivered = proba_of(model, y)
    if sample.fault or not len(sample.rest):
        proba = delivered[np.concatenate([sample.known, sample.rest])]
        shares, accuracy = (
            Interval(value, value, value)
            for value in (proba.mean(axis=0), answers_of(y).confidence(proba).mean()[None])
        )
    else:
        blind = proba_of(fit_without_gold(y), y)
        folds = _FOLDS_WITH_FEATURES if (tags_of(model) or Tags()).uses_features else FOLDS
        shares = class_shares(y, sample, blind)
        accuracy = consensus_accuracy(y, sample, blind, delivered, refit, folds)
    rows = estimate_rows("share", shares, id_texts(y.classes))
    return pl.concat([rows, estimate_rows("consensus_accuracy", accuracy)])


def class_shares(y: Annotations, sample: GoldSample, blind: Array) -> Interval:
    """Each class's true share, from the votes and ``blind``, a consensus that saw no gold."""
    answers, pool = answers_of(y), np.concatenate([sample.rows, sample.rest])
    truth = answers.gold(y, sample.rows).astype(float)
    corrected = correct(truth, blind[pool], sample.weights, vote_shares(y)[pool])
    known = answers.gold(y, sample.known).sum(axis=0)
    estimate, low, high = share_interval(corrected, known, sample)
    return Interval(np.clip(answers.as_shares(estimate), low, high), low, high)


def consensus_accuracy(
    y: Annotations,
    sample: GoldSample,
    blind: Array,
    delivered: Array,
    refit: Refit,
    folds: int = FOLDS,
) -> Interval:
    """The share of all items on which ``delivered``, which was fitted with the gold, is right."""
    answers, rows, rest = answers_of(y), sample.rows, sample.rest

    def is_right(proba: Array, items: Array) -> Array:
        return np.asarray((answers.likeliest(proba) == answers.gold(y, items)).all(axis=1))

    labels = answers.likeliest(delivered[rest])
    changed = (labels != answers.likeliest(blind[rest])).any(axis=1).sum() / sample.n_items
    held_out, confidence = blind[rows], answers.confidence(blind[rest])
    if changed > _FEW_CHANGES:
        changed, confidence = 0.0, np.zeros(len(rest))
        for fold, proba in held_out_fits(refit, y, rows, folds):
            held_out[fold] = proba[rows[fold]]
            confidence += answers.chance(proba[rest], labels) * len(fold) / len(rows)
    right = is_right(held_out, rows).astype(float)
    predicted = np.concatenate([answers.confidence(held_out), confidence])
    corrected = correct(right[:, None], predicted[:, None], sample.weights)
    known = is_right(delivered[sample.known], sample.known).sum()[None]
    estimate, low, high = share_interval(corrected, known, sample)
    return Interval(estimate, np.maximum(low - changed, 0), np.minimum(high + changed, 1))
