"""Class shares, the accuracy of the consensus, and that of each annotator."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.result import Audit
from crowdfit._checks.gold_sample import GoldSample
from crowdfit._columns.ids import id_texts
from crowdfit._core.arrays import Array, normalize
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
    delivered = proba_of(model, y)
    if sample.fault or not len(sample.rest):
        items = np.concatenate([sample.known, sample.rest])
        shares, accuracy = (
            Interval(value, value, value)
            for value in (delivered[items].mean(axis=0), delivered[items].max(axis=1).mean()[None])
        )
    else:
        blind = proba_of(fit_without_gold(y), y)
        folds = _FOLDS_WITH_FEATURES if (tags_of(model) or Tags()).uses_features else FOLDS
        shares = class_shares(y, sample, blind)
        accuracy = consensus_accuracy(y, sample, blind, delivered, refit, folds)
    # The audit owns these figures, so that the two tables cannot differ.
    people = audit.annotators.filter(pl.col("labels") > 0)
    skill = Interval(*people.select("accuracy", "accuracy_low", "accuracy_high").to_numpy().T)
    return pl.concat(
        [
            estimate_rows("share", shares, id_texts(y.classes)),
            estimate_rows("consensus_accuracy", accuracy),
            estimate_rows("annotator_accuracy", skill, id_texts(people["annotator"].to_numpy())),
        ]
    )


def class_shares(y: Annotations, sample: GoldSample, blind: Array) -> Interval:
    """Each class's true share, from the votes and ``blind``, a consensus that saw no gold."""
    assert y.gold_codes is not None
    pool, n_classes = np.concatenate([sample.rows, sample.rest]), len(y.classes)
    truth = (y.gold_codes[sample.rows, None] == np.arange(n_classes)).astype(float)
    corrected = correct(truth, blind[pool], sample.weights, normalize(y.vote_counts()[pool]))
    known = np.bincount(y.gold_codes[sample.known], minlength=n_classes)
    estimate, low, high = share_interval(corrected, known, sample)
    # A rare class that was cut off at none leaves the sum above 1.
    return Interval(np.clip(normalize(estimate), low, high), low, high)


def consensus_accuracy(
    y: Annotations,
    sample: GoldSample,
    blind: Array,
    delivered: Array,
    refit: Refit,
    folds: int = FOLDS,
) -> Interval:
    """The share of all items on which ``delivered``, which was fitted with the gold, is right."""
    assert y.gold_codes is not None
    rows, rest, labels = sample.rows, sample.rest, delivered.argmax(axis=1)
    changed = int(np.sum(labels[rest] != blind[rest].argmax(axis=1))) / sample.n_items
    held_out, confidence = blind[rows], blind[rest].max(axis=1)
    if changed > _FEW_CHANGES:
        changed, confidence = 0.0, np.zeros(len(rest))
        for fold, proba in held_out_fits(refit, y, rows, folds):
            held_out[fold] = proba[rows[fold]]
            confidence += proba[rest, labels[rest]] * len(fold) / len(rows)
    right = held_out.argmax(axis=1) == y.gold_codes[rows]
    predicted = np.concatenate([held_out.max(axis=1), confidence])
    corrected = correct(right[:, None].astype(float), predicted[:, None], sample.weights)
    known = np.sum(labels[sample.known] == y.gold_codes[sample.known])[None]
    estimate, low, high = share_interval(corrected, known, sample)
    return Interval(estimate, np.maximum(low - changed, 0), np.minimum(high + changed, 1))
