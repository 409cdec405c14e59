"""``audit``: whom to trust and where, what to look at again, and how good the labels are."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from crowdfit._aggregate.base import Aggregator
from crowdfit._aggregate.default.estimator import AutoAggregator
from crowdfit._audit.annotators import describe_annotators, gold_scores, ranking
from crowdfit._audit.copies import describe_copies
from crowdfit._audit.marking import mark_against, mark_by_refit
from crowdfit._audit.regions import weak_regions
from crowdfit._audit.review import (
    Opinions,
    assess_items,
    changed_items,
    changed_order,
    queue_order,
    review_queue,
)
from crowdfit._audit.skill import Skill
from crowdfit._audit.tally import Tally
from crowdfit._audit.verdicts import VERDICTS, trusted
from crowdfit._copies.search import NearCopy, near_copies
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.read_log import ReadLog
from crowdfit._features.join import align_features
from crowdfit._labels.annotations import Annotations, as_annotations, read_log, rebuild
from crowdfit._labels.fitting import count_gold, recode_batch
from crowdfit._learn.base import CrowdClassifier
from crowdfit._metrics.agreement import Agreement, agreement

_GOLD_TO_ARBITRATE = 30


@dataclass(frozen=True)
class Workings:
    """What the report needs beyond the tables."""

    model: Any
    y: Annotations  # with the model's classes
    features: Any  # rows follow ``y.items``; None without features
    proba: Array
    assessed: Array  # from ``assess_items``
    tally: Tally
    log: ReadLog
    # For each row of a table, the position in ``y`` of its annotator or item.
    ranking: Array
    review_rows: Array
    changed_rows: Array


@dataclass(frozen=True)
class Audit:
    """The result of :func:`audit`. Every table is a Polars frame.

    Attributes
    ----------
    annotators
        Accuracy with a 95% interval, a verdict and its reason; the most surely accurate first.
    review
        The items by ``risk``, the chance that their consensus is wrong, each with a reason.
    changed
        The items on which the model overturns the plain vote.
    near_copies
        Pairs of annotators who make the same mistakes.
    weak_regions
        Where in the features an annotator is clearly less accurate than elsewhere.
    agreement
        As from :func:`crowdfit.agreement`. Pairwise kappa is in ``agreement.pairs``.
    """

    annotators: pl.DataFrame
    review: pl.DataFrame
    changed: pl.DataFrame
    near_copies: pl.DataFrame
    weak_regions: pl.DataFrame
    agreement: Agreement
    _workings: Workings = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """The figures that go into ``summary.json``."""
        verdicts = dict(self.annotators["verdict"].value_counts().rows())
        return {
            "krippendorff_alpha": self.agreement.alpha["nominal"].value,
            "agreement": self.agreement.summary(),
            "verdicts": {verdict: verdicts.get(verdict, 0) for verdict in VERDICTS},
            "near_copy_pairs": len(self.near_copies),
            "weak_regions": len(self.weak_regions),
            "votes_overturned": len(self.changed),
        }


def audit(model: Any, y: Any, X: Any = None, *, gold: Any = None) -> Audit:
    """Assess the annotators and items of ``y`` with a fitted aggregator or classifier.

    Parameters
    ----------
    y
        The labels that the model was fitted to, or a new batch. If the item ids are the fitted
        ones, in order, the fitted consensus is used.
    X
        Features, as for a classifier's ``fit``. With them, weak regions are looked for.
    gold
        Known true labels, as for ``Annotations.with_gold``, in addition to any that ``y`` carries.

    >>> from crowdfit import DawidSkene, simulate
    >>> y = simulate.confusion_annotators([0, 1] * 200, [0.9, 0.9, 0.9, 0.5], random_state=0)
    >>> audit(DawidSkene().fit(y), y).annotators["verdict"].to_list()
    ['reliable', 'reliable', 'reliable', 'random']
    """
    _check_model(model)
    given = as_annotations(y, gold)
    if given.n_labels == 0:
        raise InputError("There are no votes to audit. Give at least one labelled item.")
    labels = _in_classes_of(model, given)
    features = None if X is None else align_features(X, given)
    proba, from_features = _consensus(model, given, features)

    copies = describe_copies(labels, _near_copies(model, labels, proba))
    is_auto = isinstance(model, AutoAggregator)
    if from_features:
        marks = mark_against(labels, proba)
    else:
        # Near-copies may have captured the consensus of a model that does not discount them.
        captured = len(copies.pairs) and not is_auto
        marks = mark_by_refit(labels, None if captured else proba, copies.voice)
    skill, measured = Skill.from_tally(marks.tally, marks.evidence), agreement(given)
    only_two = np.count_nonzero(skill.labels) == 2
    if only_two and not from_features and count_gold(labels) < _GOLD_TO_ARBITRATE:
        skill = skill.between_two(measured.raw.value or 0, measured.items)
    regions = weak_regions(labels, features, marks)
    annotators = describe_annotators(
        labels.annotators, labels.classes, marks.tally, skill, copies.reasons
    ).hstack(gold_scores(labels))
    if features is not None:
        where = regions.select("annotator", weak_where="where")
        annotators = annotators.join(where, on="annotator", how="left", maintain_order="left")

    predicted = None
    if isinstance(model, CrowdClassifier) and features is not None:
        predicted = model.predict_proba(features).argmax(axis=1)
    opinions = Opinions(
        proba, marks, trusted(annotators), predicted, from_features, calibrated=is_auto
    )
    assessed, order = assess_items(opinions), ranking(skill)
    queued, changed = queue_order(labels, assessed), changed_order(labels, proba, assessed)
    return Audit(
        annotators[order],
        review_queue(labels, queued, opinions, assessed, order),
        changed_items(labels, changed, proba, assessed),
        copies.pairs,
        regions,
        measured,
        Workings(
            model,
            labels,
            features,
            proba,
            assessed,
            marks.tally,
            read_log(given),
            order,
            queued,
            changed,
        ),
    )


def _check_model(model: Any) -> None:
    if not isinstance(model, Aggregator | CrowdClassifier):
        raise InputError(
            f"audit needs a fitted crowdfit aggregator or classifier first, and got "
            f"{type(model).__name__}. Call it as audit(model, y)."
        )
    check_is_fitted(model)


def _in_classes_of(model: Any, y: Annotations) -> Annotations:
    if _same(y.classes, model.classes_):
        return y
    return rebuild(recode_batch(y, y.annotators, model.classes_), annotators=y.annotators)


def _consensus(model: Any, y: Annotations, features: Any) -> tuple[Array, bool]:
    """(item, class) probabilities, and whether features went into them."""
    classifies = isinstance(model, CrowdClassifier)
    if _same(y.items, model.items_):
        return model.proba_, classifies
    if classifies:
        return model.predict_consensus(features, y), features is not None
    return model.predict_proba(y), False


def _near_copies(model: Any, y: Annotations, proba: Array) -> list[NearCopy]:
    fitted = _same(y.items, model.items_) and _same(y.annotators, model.annotators_)
    # The default aggregator has already searched these labels.
    if fitted and isinstance(model, AutoAggregator):
        return model._knowledge.copies
    return near_copies(y, proba)


def _same(first: Array, second: Array) -> bool:
    return first is second or (len(first) == len(second) and bool(np.all(first == second)))
