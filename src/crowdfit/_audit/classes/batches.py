"""The annotator table of a model that has been updated, over all its batches."""

import numpy as np
import polars as pl

from crowdfit._aggregate.default.batches import AllBatches
from crowdfit._audit.classes.annotators import describe_annotators, ranking
from crowdfit._audit.classes.answer_key import AnswerKey
from crowdfit._audit.classes.copies import describe_copies
from crowdfit._audit.classes.gold import gold_columns
from crowdfit._audit.classes.skill import Skill, ratio
from crowdfit._audit.classes.tally import Tally
from crowdfit._columns.ids import match_ids
from crowdfit._copies.dependence import STRONG_CORRELATION
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations, rebuild

# Earlier items are gone, and with them how doubtful each was. This share is taken to be known.
_EVIDENCE_PER_LABEL = 0.5
_UNCHECKED = 1e-3


def over_all_batches(
    record: AllBatches,
    y: Annotations,
    key: AnswerKey,
    skill: Skill,
    correlation: float,
) -> tuple[pl.DataFrame, Tally, Array]:
    """Add the other batches to what the audit found in ``y``: the table, its tally and ranking."""
    codes, n_classes, tally = match_ids(y.annotators, record.annotators), len(y.classes), key.tally
    cells = (codes[tally.annotator], tally.label)
    earlier = record.given.astype(float)
    earlier[cells] = np.maximum(earlier[cells] - tally.sizes.round(), 0)
    rows, labels = np.nonzero(earlier)
    counts = np.zeros((*earlier.shape, n_classes))
    counts[rows, labels] = record.classes_given[rows, labels] * earlier[rows, labels, None]
    right, n_labels = np.einsum("rkk->r", counts), earlier.sum(axis=1)
    evidence = _EVIDENCE_PER_LABEL * record.checked * ratio(n_labels, record.given.sum(axis=1))
    counts[cells] += tally.counts
    # The batch's key takes a label that nothing in it checks for right, which shows no skill.
    weights = np.maximum(key.checked, _UNCHECKED * skill.labels)
    right[codes] += skill.share * weights
    n_labels[codes] += weights
    evidence[codes] += skill.evidence

    whole = Tally.from_dense(counts.transpose(0, 2, 1))
    skill = Skill.from_tally(whole, evidence, ratio(right, n_labels))
    skill = skill.with_shared_errors(min(correlation / STRONG_CORRELATION, 1), n_classes)
    reasons = describe_copies(rebuild(y, annotators=record.annotators), record.copies).reasons
    table = describe_annotators(record.annotators, y.classes, whole, skill, reasons)
    table = table.hstack(gold_columns(record.gold.sum(axis=1), record.gold[:, 1]))
    return table.select(pl.exclude("quality"), "quality"), whole, ranking(skill)
