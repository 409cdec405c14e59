"""Assesses the annotators and items of a model whose labels are classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdfit._aggregate.default.batches import AllBatches
from crowdfit._aggregate.default.estimator import all_batches
from crowdfit._audit.classes.annotators import describe_annotators, ranking
from crowdfit._audit.classes.answer_key import AnswerKey
from crowdfit._audit.classes.assessment import Start, assess_annotators
from crowdfit._audit.classes.batches import over_all_batches
from crowdfit._audit.classes.copies import describe_copies
from crowdfit._audit.classes.counts import ItemCounts
from crowdfit._audit.classes.gold import gold_scores, with_gold_items
from crowdfit._audit.classes.regions import weak_regions
from crowdfit._audit.classes.review import (
    SURE,
    Opinions,
    assess_items,
    changed_items,
    changed_order,
    queue_order,
    review_queue,
)
from crowdfit._audit.classes.skill import Skill
from crowdfit._audit.classes.tally import Tally
from crowdfit._audit.classes.verdicts import VERDICTS, trusted
from crowdfit._audit.result import Audit, Sizes, Workings, verdict_counts, verdict_line
from crowdfit._copies.dependence import USUAL_CORRELATION, USUAL_SPREAD
from crowdfit._copies.search import NearCopy, copies_and_dependence
from crowdfit._copies.teams import team_evidence
from crowdfit._core.arrays import Array
from crowdfit._core.errors import show_some
from crowdfit._em.remote import AnyPlace, Consensus
from crowdfit._em.threads import slices
from crowdfit._labels.annotations import Annotations, read_log, rebuild
from crowdfit._labels.fitting import count_gold, has_evidence, in_classes
from crowdfit._metrics.agreement import shared_agreement
from crowdfit._metrics.agreement_result import Agreement
from crowdfit._plan.fitted import has_fitted_items
from crowdfit._store.estimator import Tags, fit_summary, fitted_kind, gold_rows, tags_of

# (annotator table, labels, consensus) -> the table with other verdicts, and its ranking
Rejudge = Callable[[pl.DataFrame, AnyPlace, Consensus], tuple[pl.DataFrame, Array]]


@dataclass(frozen=True)
class ClassWorkings(Workings[Annotations]):
    """Here ``y`` has the model's classes."""

    proba: Array
    assessed: Array  # from ``assess_items``
    tally: Tally
    # For each row of a table, the position in ``y`` of its annotator or item.
    ranking: Array
    review_rows: Array
    changed_rows: Array
    # Of all the items. After a fit on a cluster, ``y`` holds only some.
    counts: ItemCounts

    def sizes(self) -> Sizes:
        sizes = self.counts.sizes
        n_labels = sum(size * n_items for size, n_items in sizes.items())
        return Sizes.of(sizes, n_labels, self.counts.gold)


@dataclass(frozen=True)
class Judgement:
    """What an audit finds of the annotators, before it turns to the items."""

    annotators: pl.DataFrame  # in the order of their codes
    ranking: Array
    key: AnswerKey
    skill: Skill
    copies: list[NearCopy]
    correlation: float
    near_copies: pl.DataFrame
    weak_regions: pl.DataFrame
    agreement: Agreement


@dataclass(frozen=True, kw_only=True, repr=False)
class ClassAudit(Audit[ClassWorkings]):
    """An audit of labels that are classes.

    Attributes
    ----------
    changed
        The items on which the model overturns the plain vote.
    near_copies
        Pairs of annotators who make the same mistakes.
    weak_regions
        Where in the features an annotator is clearly less accurate than elsewhere.
    agreement
        As from :func:`crowdfit.agreement`. Pairwise kappa is in ``agreement.pairs``.
    """

    changed: pl.DataFrame
    near_copies: pl.DataFrame
    weak_regions: pl.DataFrame
    agreement: Agreement

    def summary(self) -> dict[str, Any]:
        """The figures that go into ``summary.json``."""
        return {
            "krippendorff_alpha": self.agreement.headline.value,
            "agreement": self.agreement.summary(),
            "verdicts": verdict_counts(self.annotators, VERDICTS),
            "near_copy_pairs": len(self.near_copies),
            "weak_regions": len(self.weak_regions),
            "votes_overturned": self._workings.counts.moves.total(),
        }


def audit_classes(
    model: Any, given: Annotations, features: Any, rejudge: Rejudge | None = None
) -> ClassAudit:
    """Assess a model whose consensus is a class. The rows of ``features`` follow the items."""
    labels, tags = in_classes(given, model.classes_, fitted_kind(model)), tags_of(model) or Tags()
    if fitted := has_fitted_items(model, given):
        labels, proba = _with_fitted_gold(model, labels), model.proba_
    else:
        proba = _predicted(model, given, features, tags.uses_features)
    from_features = tags.uses_features and (fitted or features is not None)
    measured = shared_agreement(given if given.kind == labels.kind else labels)
    judged = judge_annotators(
        model, labels, proba, measured, features, from_features, rejudge, fitted=fitted
    )
    record = all_batches(model, labels) if fitted and not rejudge and features is None else None
    labels = rebuild(labels, read_log(given))
    return audit_items(model, labels, proba, judged, features, from_features, record)


def judge_annotators(
    model: Any,
    labels: AnyPlace,
    proba: Consensus,
    measured: Agreement,
    features: Any = None,
    from_features: bool = False,
    rejudge: Rejudge | None = None,
    *,
    fitted: bool = True,
) -> Judgement:
    """Assess the annotators, wherever their labels are. ``fitted`` is False for a new batch."""
    tags, known = tags_of(model) or Tags(), with_gold_items(labels)
    found, correlation, teams = _dependence(model, labels, proba, fitted and tags.discounts_copies)
    copies = describe_copies(labels, found)
    # Near-copies or a rare class can mislead the published models, and the key would follow them.
    # It starts from the vote instead, unless the model has gold to go by and no copies.
    sound = tags.discounts_copies or from_features or (count_gold(known) and not len(found))
    start = Start(proba if sound else None, from_features, copies.weights, correlation, teams)
    key, skill = assess_annotators(labels, known, start, measured)
    regions = weak_regions(known, features, key)
    annotators = describe_annotators(
        labels.annotators, labels.classes, key.tally, skill, copies.reasons
    ).hstack(gold_scores(known))
    if features is not None:
        where = regions.select("annotator", weak_where="where")
        annotators = annotators.join(where, on="annotator", how="left", maintain_order="left")
    annotators = annotators.select(pl.exclude("quality"), "quality")

    annotators, order = (
        rejudge(annotators, labels, proba) if rejudge else (annotators, ranking(skill))
    )
    rest = (found, correlation, copies.pairs, regions, measured)
    return Judgement(annotators, order, key, skill, *rest)


def audit_items(
    model: Any,
    labels: Annotations,
    proba: Array,
    judged: Judgement,
    features: Any = None,
    from_features: bool = False,
    record: AllBatches | None = None,
) -> ClassAudit:
    """Complete the audit for the items of ``labels``, which the judgement's key is on."""
    annotators, order, key = judged.annotators, judged.ranking, judged.key
    tags, predicted = tags_of(model) or Tags(), None
    if tags.uses_features and features is not None:
        predicted = model.predict_proba(features).argmax(axis=1)
    opinions = Opinions(
        proba, key, trusted(annotators), predicted, from_features, tags.calibrated, judged.copies
    )
    assessed = assess_items(opinions)
    queued, changed = queue_order(labels, assessed), changed_order(labels, proba, assessed)
    doubt = _doubt(proba, assessed["label"], has_evidence(labels) | from_features)
    review, tally = review_queue(labels, queued, opinions, assessed, order), key.tally
    if record:
        skill, correlation = judged.skill, judged.correlation
        annotators, tally, order = over_all_batches(record, labels, key, skill, correlation)
    lines = overview(labels.classes, judged.agreement.headline.value, annotators, doubt)
    if tags.uses_features:
        lines = _with_classifier(lines, model.held_out_)
    shown = (order, queued, changed, ItemCounts.of(labels, proba, assessed, changed))
    return ClassAudit(
        annotators=annotators[order],
        review=review,
        overview=lines,
        changed=changed_items(labels, changed, proba, assessed),
        near_copies=judged.near_copies,
        weak_regions=judged.weak_regions,
        agreement=judged.agreement,
        _workings=ClassWorkings(
            model, labels, features, read_log(labels), proba, assessed, tally, *shown
        ),
    )


def _doubt(proba: Array, label: Array, counted: Array) -> tuple[float, int]:
    total, unsure = 0.0, 0
    for at in slices(len(label), 1):
        confidence = np.take_along_axis(proba[at], label[at, None], axis=1).ravel()[counted[at]]
        total, unsure = total + confidence.sum(), unsure + int(np.sum(confidence < SURE))
    return float(total / max(int(counted.sum()), 1)), unsure


def overview(
    classes: Array, alpha: float | None, annotators: pl.DataFrame, doubt: tuple[float, int]
) -> dict[str, str]:
    """The few lines on how a fit went. ``doubt`` is the mean confidence, and the unsure items."""
    lines = {"Classes": show_some(classes, 10)}
    if alpha is not None:
        lines["Agreement"] = f"Krippendorff's alpha {alpha:.2f}"
    mean, unsure = doubt
    doubtful = f"{unsure:,} of the items {'is' if unsure == 1 else 'are'} below {SURE:.0%}"
    lines["Consensus"] = f"mean confidence {mean:.0%}; {doubtful}"
    return lines | {"Annotators": verdict_line(annotators)}


def _with_classifier(lines: dict[str, str], held_out: dict[str, Any]) -> dict[str, str]:
    if held_out["accuracy"] is None:
        return lines | {
            "Consensus": f"{lines['Consensus']} (not calibrated, and likely too high)",
            "Classifier": f"accuracy {held_out['method']}",
        }
    accuracy = "over 99%" if held_out["accuracy"] > 0.99 else f"{held_out['accuracy']:.0%}"
    return lines | {
        "Classifier": (
            f"estimated accuracy {accuracy} on held-out items; "
            f"a constant guess has {held_out['constant_guess']:.0%}"
        )
    }


def _with_fitted_gold(model: Any, y: Annotations) -> Annotations:
    """Add the gold that the fit was given, on the fitted items where ``y`` has none itself."""
    rows = gold_rows(model)
    if rows is None or not len(rows):
        return y
    gold = np.full(len(y), -1, np.int32)
    gold[rows] = model.proba_[rows].argmax(axis=1)
    if y.gold_codes is not None:
        gold = np.where(y.gold_codes >= 0, y.gold_codes, gold)
    return rebuild(y, gold_values=gold)


def _predicted(model: Any, y: Annotations, features: Any, classifies: bool) -> Array:
    """The (item, class) consensus of a new batch."""
    proba: Array = model.predict_consensus(features, y) if classifies else model.predict_proba(y)
    return proba


def _dependence(
    model: Any, y: AnyPlace, proba: Consensus, searched: bool
) -> tuple[list[NearCopy], float, float]:
    """The near-copies, the correlation of the others' errors, and the evidence of teams."""
    # The default aggregator has already searched these labels.
    if searched and np.array_equal(y.annotators, model.annotators_):
        choices = fit_summary(model)["auto"]  # which has no figures if the votes were kept
        teams = choices["team_evidence"] if "team_evidence" in choices else team_evidence(y)
        return model.near_copies_, choices.get("error_correlation", USUAL_CORRELATION), teams
    copies, dependence = copies_and_dependence(y, proba)
    return copies, dependence.correlation(USUAL_CORRELATION, USUAL_SPREAD), team_evidence(y)
