"""What every estimator checks of its labels, and how it maps a new batch onto its own."""

import numpy as np

from crowdfit._columns.ids import match_classes, match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._labels.annotations import Annotations, rebuild, votes_of
from crowdfit._labels.base import Labels
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.scales.ordinal import Ordinal


def check_fittable(y: Labels) -> None:
    """Refuse labels from which nothing can be learned."""
    if y.n_labels == 0:
        raise InputError("There are no votes to fit. Give at least one labelled item.")
    y._check_fittable()


def recode_batch(
    y: Annotations, annotators: Array, classes: Array, kind: str = "nominal"
) -> Annotations:
    """Express ``y`` in a fitted model's codes. Every newcomer gets the code ``len(annotators)``."""
    used = np.bincount(y.label_codes, minlength=len(y.classes)) > 0
    if y.gold_codes is not None:
        used[y.gold_codes[y.gold_codes >= 0]] = True
    positions = class_positions(y.classes, used, classes)
    return rebuild(
        recode_annotators(y, annotators),
        scale=(Ordinal if kind == "ordinal" else Nominal)(classes.copy()),
        values=positions[y.label_codes],
        gold_values=None if y.gold_codes is None else np.append(positions, -1)[y.gold_codes],
    )


def class_positions(own: Array, used: Array, classes: Array) -> Array:
    """The place of a batch's ``own`` classes among a model's. Only one not ``used`` may be -1."""
    positions = match_classes(own, classes).astype(np.int32)
    if (unknown := used & (positions < 0)).any():
        raise InputError(
            f"The labels {show_some(own[unknown])} are not among the model's classes "
            f"({show_some(classes, 20)}). Correct them, or fit again with every class."
        )
    return positions


def recode_annotators(y: Annotations, annotators: Array) -> Annotations:
    """Number the annotators as a fitted model does, with every newcomer last."""
    known = match_ids(y.annotators, annotators)
    known = np.where(known < 0, len(annotators), known).astype(np.int32)
    ids = np.append(annotators.astype(object), np.array([None]))
    return rebuild(y, annotators=ids, annotator_codes=known[y.annotator_codes])


def in_classes(y: Annotations, classes: Array, kind: str) -> Annotations:
    """Express ``y`` in a fitted model's classes, keeping its own annotators."""
    if y.kind == kind and y.classes.tolist() == classes.tolist():
        return y
    return rebuild(recode_batch(y, y.annotators, classes, kind), annotators=y.annotators)


def has_evidence(y: Annotations) -> Array:
    """Mark the items that have a vote or gold."""
    return (y.indptr[1:] > y.indptr[:-1]) | has_gold(y)


def has_gold(y: Annotations) -> Array:
    """Mark the items that have gold."""
    votes = votes_of(y)
    return (
        np.zeros(len(y), bool)
        if votes.gold_values is None
        else votes.scale.known(votes.gold_values)
    )


def busiest_annotators(y: Annotations, most: int | None, min_labels: int = 0) -> Array:
    """The sorted codes of the ``most`` busiest annotators, less any below ``min_labels``."""
    counts = y.labels_per_annotator()
    busiest = np.argsort(-counts, kind="stable")[:most]
    return np.sort(busiest[counts[busiest] >= min_labels])


def count_gold(y: Labels) -> int:
    """How many items, or pairs of items, have gold."""
    return y._count_gold()


def clamp_gold(proba: Array, gold_codes: Array | None) -> Array:
    """Make the rows of gold items certain, in place."""
    if gold_codes is not None:
        rows = np.flatnonzero(gold_codes >= 0)
        proba[rows] = 0
        proba[rows, gold_codes[rows]] = 1
    return proba


def top_labels(proba: Array, classes: Array, labelled: Array) -> Array:
    """Each row's most probable class, and None where it is not ``labelled``."""
    labels = classes[proba.argmax(axis=1)]
    if not labelled.all():
        labels = labels.astype(object)
        labels[~labelled] = None
    return labels
