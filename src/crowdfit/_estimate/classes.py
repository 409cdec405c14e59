"""Class shares, the accuracy of the consensus, and that of each annotator."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.result import Audit
from crowdfit._checks.gold_sample import GoldSample, is_labelled, lacks_gold, vote_shares
from crowdfit._columns.ids import id_texts
from crowdfit._columns.wording import percent, quote
from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn
from crowdfit._em.remote import AnyPlace
from crowdfit._estimate.answers import answers_of
from crowdfit._estimate.cross_fit import (
    FOLDS,
    Refit,
    blind_consensus,
    fitted_consensus,
    held_out_fits,
)
from crowdfit._estimate.intervals import Corrected, Interval, regress, share_interval
from crowdfit._estimate.item_values import (
    ItemValues,
    derived,
    moments_over,
    values_at,
)
from crowdfit._estimate.result import estimate_rows
from crowdfit._store.estimator import Tags, tags_of

# A classifier takes far longer to fit than an aggregator.
_FOLDS_WITH_FEATURES = 3
# Up to this share of changed labels, it is as good to widen the interval as to fit again.
_FEW_CHANGES = 0.005


def estimate_classes(
    model: Any, y: AnyPlace, sample: GoldSample, audit: Audit[Any], refit: Refit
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
    model: Any, y: AnyPlace, sample: GoldSample, audit: Audit[Any], refit: Refit
) -> pl.DataFrame:
    """The rows that describe the items, which are all that multi-label answers have."""
    delivered = fitted_consensus(model, y)
    if sample.fault or not sample.n_rest:
        shares, accuracy = (
            Interval.exactly(moments_over(y, is_labelled, figure, delivered).mean)
            for figure in (np.asarray, answers_of(y).confidence)
        )
    else:
        blind = blind_consensus(y)
        folds = _FOLDS_WITH_FEATURES if (tags_of(model) or Tags()).uses_features else FOLDS
        shares = class_shares(y, sample, blind)
        accuracy = consensus_accuracy(y, sample, blind, delivered, refit, folds)
    rows = estimate_rows("share", shares, id_texts(y.classes))
    return pl.concat([rows, estimate_rows("consensus_accuracy", accuracy)])


def class_shares(y: AnyPlace, sample: GoldSample, blind: ItemValues) -> Interval:
    """Each class's true share, from the votes and ``blind``, a consensus that saw no gold."""
    answers, drawn = answers_of(y), y[sample.rows]
    truth, predicted = answers.gold(drawn).astype(float), values_at(blind, y, sample.rows)
    correct, residuals = regress(truth, sample.weights, predicted, vote_shares(drawn))
    rest = moments_over(y, lacks_gold, correct, blind, vote_shares)
    known = answers.gold(y[sample.known]).sum(axis=0)
    estimate, low, high = share_interval(Corrected(rest, residuals), known, sample)
    return Interval(np.clip(answers.as_shares(estimate), low, high), low, high)


def consensus_accuracy(
    y: AnyPlace,
    sample: GoldSample,
    blind: ItemValues,
    delivered: ItemValues,
    refit: Refit,
    folds: int = FOLDS,
) -> Interval:
    """The share of all items on which ``delivered``, which was fitted with the gold, is right."""
    answers, rows = answers_of(y), sample.rows

    def differs(proba: Array, others: Array) -> Array:
        return np.asarray((answers.likeliest(proba) != others).any(axis=1))

    labels = derived(answers.likeliest, delivered)
    changed = moments_over(y, lacks_gold, differs, blind, labels).total / sample.n_items
    # The chance that each of those labels is right, by each fit, and the fits' shares of the gold.
    held_out, chances, shares = values_at(blind, y, rows), [], []
    if changed <= _FEW_CHANGES:
        chances, shares = [derived(answers.confidence, blind)], [1.0]
    else:
        changed = np.zeros(1)
        for fold, proba in held_out_fits(refit, y, rows, folds):
            held_out[fold] = values_at(proba, y, rows)[fold]
            chances.append(derived(answers.chance, proba, labels))
            shares.append(len(fold) / len(rows))
    right = 1.0 - differs(held_out, answers.gold(y[rows]))[:, None]
    correct, residuals = regress(right, sample.weights, answers.confidence(held_out)[:, None])
    rest = moments_over(
        y, lacks_gold, lambda *each: correct(np.dot(shares, each)[:, None]), *chances
    )
    known = ~differs(values_at(delivered, y, sample.known), answers.gold(y[sample.known]))
    estimate, low, high = share_interval(Corrected(rest, residuals), known.sum(), sample)
    return Interval(estimate, np.maximum(low - changed, 0), np.minimum(high + changed, 1))
