"""What gold says of each annotator: their plain score, and their accuracy over all their labels.

The estimate is prediction-powered (Angelopoulos et al., Science 382, 2023). With the key's opinion
formed as if an item had no gold,

    accuracy[r] = mean(predicted right) + correction[r]

and ``correction[r]`` is the mean of ``right - predicted right`` over r's gold labels. It is drawn
towards the crowd's correction only as far as the key has earned, so with much gold, or a key that
gold contradicts, the gold decides.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._audit.classes.answer_key import AnswerKey, Key
from crowdfit._audit.classes.skill import Skill, ratio
from crowdfit._checks.gold_sample import FEWEST_GOLD, gold_sample
from crowdfit._checks.sums import label_shares
from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn
from crowdfit._em.blocks import Block
from crowdfit._em.incidence import label_items
from crowdfit._em.remote import AnyPlace, rows_where, with_any_gold
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_gold

# An annotator's variance is taken as known from this many more labels, that vary as the crowd's.
_PSEUDO_LABELS = 5.0
_LEAST_VARIANCE = 0.03
# Even a good key is sometimes plainly wrong, so this many gold labels do not refute it.
_SURPRISES = 2.0


class GoldEstimate(NamedTuple):
    """Arrays with one value per annotator."""

    accuracy: Array
    evidence: Array  # how many labels with a known answer would say as much
    key_share: Array  # how much of the estimate still rests on the key


def with_gold_items(y: AnyPlace) -> Annotations:
    """``y`` if it is here, and otherwise its gold items."""
    if isinstance(y, Annotations):
        return y
    return y[rows_where(y, has_gold)] if y.n_gold else y.header


def estimate_with_gold(y: AnyPlace, key: AnswerKey, skill: Skill) -> GoldEstimate | None:
    """Correct the ``skill`` that the key gives. None if no gold can speak for the other items.

    The key is on ``with_gold_items(y)``.
    """
    if not with_any_gold(y):
        return None
    parts = key.blocks.map(partial(_gold_labels, key.without_gold))
    item, who, weight, right, predicted = map(np.concatenate, zip(*parts, strict=True))
    if not len(item):
        return None
    sample = gold_sample(y)
    # Gold for most of the items says much of them all, however it was picked.
    picked = bool(sample.fault) and FEWEST_GOLD <= len(sample.known) < sample.n_rest
    if picked:
        warn(sample.warning)
        if sample.harder:
            return None
    stands_for = np.full(len(sample.known), float(bool(sample.fault)))
    stands_for[np.isin(sample.known, sample.rows)] = 1 if sample.fault else sample.weights + 1
    item = np.unique(item, return_inverse=True)[1]  # its place in ``sample.known``
    drawn = stands_for[item]

    def total(per_label: Array) -> Array:
        return np.bincount(who, weight * per_label, len(skill.labels))

    # Scaled to add up to the number of equally likely labels that they are worth.
    worth = drawn * ratio(total(drawn), total(drawn**2))[who]
    residual, n_gold = right - predicted, total(worth)
    # The key's own figure has the gold labels as certain. Put its predictions in their place.
    guess = skill.share - ratio(np.bincount(who, residual, len(n_gold)), skill.labels)
    unseen = 1 - ratio(np.bincount(who, minlength=len(n_gold)), skill.labels)

    # A wrong key costs each annotator in proportion to their lead over guessing.
    lead, pooled = guess - skill.chance, weight * drawn / drawn.mean()
    expected = lead * _crowd_slope(item, pooled * residual, pooled * lead[who])
    own = ratio(total(worth * residual), n_gold)
    squares = total((worth * (residual - own[who])) ** 2)
    usual = max(np.average(residual**2, weights=pooled), _LEAST_VARIANCE)
    variance = (squares + _PSEUDO_LABELS * usual) / (np.maximum(n_gold - 1, 0) + _PSEUDO_LABELS)
    own_error = ratio(variance * unseen, n_gold)

    spread = np.maximum(guess * (1 - guess), _LEAST_VARIANCE)
    key_error = spread * np.maximum(ratio(1.0, skill.evidence) - ratio(1.0, key.distinct), 0)
    by_luck = 3 * own_error + unseen * ratio(_SURPRISES, n_gold) ** 2
    key_error += (expected / 2) ** 2 + np.maximum((own - expected) ** 2 - by_luck, 0)
    doubt = key_error + (skill.shared_below / 2) ** 2
    key_share = np.where(n_gold > 0, ratio(own_error, own_error + doubt), 1)
    accuracy = np.clip(guess + key_share * expected + (1 - key_share) * own, 0, 1)
    error = key_share**2 * key_error + (1 - key_share) ** 2 * own_error
    spread = np.maximum(accuracy * (1 - accuracy), _LEAST_VARIANCE)
    evidence = 1 / (error / spread + ratio(1.0, key.distinct))
    if picked:
        # Test questions can show a fault, but cannot vouch for the key on other items.
        evidence = np.minimum(evidence, np.maximum(skill.evidence, n_gold))
        key_share = np.ones(len(n_gold))
    return GoldEstimate(accuracy, evidence, key_share)


def gold_scores(y: Annotations) -> pl.DataFrame:
    """How many of each annotator's labels have gold, and the share of those that match it."""
    n_annotators = len(y.annotators)
    labels = right = np.zeros(n_annotators, dtype=np.int64)
    if y.gold_codes is not None:
        known = y[np.flatnonzero(y.gold_codes >= 0)]
        labels = known.labels_per_annotator()
        matches = known.label_codes == y.gold_codes[y.gold_codes >= 0][known.item_codes]
        right = np.bincount(known.annotator_codes[matches], minlength=n_annotators)
    return gold_columns(labels, right)


def gold_columns(labels: Array, right: Array) -> pl.DataFrame:
    """The same from each annotator's counts."""
    accuracy = pl.Series(right / np.where(labels > 0, labels, np.nan), nan_to_null=True)
    return pl.DataFrame({"gold_labels": labels, "gold_accuracy": accuracy})


def _gold_labels(key: Key, block: Block) -> tuple[Array, ...]:
    """Each gold label's item, annotator and weight, if it is right, and the key's guess."""
    assert block.gold_codes is not None
    items = label_items(block)
    kept = block.gold_codes[items] >= 0
    items, labels = items[kept], block.label_codes[kept]
    return (
        items + block.first_item,
        block.annotator_codes[kept],
        label_shares(block)[kept],
        labels == block.gold_codes[items],
        key(block)[items, labels],
    )


def _crowd_slope(item: Array, residual: Array, lead: Array) -> float:
    """The share of their lead that annotators gain on gold, drawn to 0 where it may be luck."""
    residuals, leads = np.bincount(item, residual), np.bincount(item, lead)
    whole = max(leads.sum(), 0.1 * len(item))
    slope = residuals.sum() / whole
    # Labels of one item err together, and a handful of items do not show their own variance.
    variance = np.sum((residuals - slope * leads) ** 2) / whole**2 + 10 / len(leads) ** 2
    return float(slope**3 / (slope**2 + 2 * variance))
