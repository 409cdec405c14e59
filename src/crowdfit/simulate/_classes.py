"""Simulated annotators of classes, honest or not."""

import numpy as np
from numpy.typing import ArrayLike

from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import match_classes, match_ids
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import InputError, option
from crowdfit._core.read_log import ReadLog
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._labels.annotations import Annotations, rebuild, votes_of
from crowdfit._labels.scales.classes import true_classes
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.votes import group_by_item
from crowdfit.simulate._assignment import assign, numbered, probabilities

# Eq. 10 of Gil-Gonzalez et al. 2021: the chance of a wrong label, as (cluster, annotator).
PAPER_ERRORS = (
    (0.0, 0.9, 0.5, 0.15, 0.6),
    (0.9, 0.0, 0.3, 0.4, 0.75),
    (0.5, 0.3, 0.0, 0.6, 0.3),
    (0.15, 0.4, 0.6, 0.0, 0.8),
    (0.6, 0.75, 0.3, 0.8, 0.0),
)


def biased_coin(
    truth: ArrayLike,
    regions: ArrayLike,
    errors: ArrayLike = PAPER_ERRORS,
    *,
    labels_per_item: int | None = None,
    tail: float = 0.0,
    random_state: Seed = None,
) -> Annotations:
    """Annotator ``r`` is wrong on item ``n`` with probability ``errors[regions[n], r]``.

    Parameters
    ----------
    truth : array-like of shape (item,)
        Each item's true class. There must be two classes or more.
    regions : array-like of int, of shape (item,)
        Each item's part of the feature space, numbered from 0, as :func:`clusters` gives.
    errors : array-like of shape (region, annotator), default PAPER_ERRORS
        The chances of a wrong label. The default is Eq. 10 of Gil-Gonzalez et al. 2021, for five
        regions and five annotators.
    labels_per_item : int, optional
        How many different annotators label each item. By default all of them do.
    tail : float, default 0
        With ``labels_per_item``, the r-th annotator is drawn with weight ``r ** -tail``. It runs
        from 0, which shares the work evenly, to 3.
    random_state : int, Generator or RandomState, optional
        Fixes the draw.

    Returns
    -------
    Annotations
        The simulated labels, with items and annotators numbered from 0.

    Examples
    --------
    >>> biased_coin(["cat", "dog"], [0, 1], [[0.0], [1.0]]).to_frame()["label"].to_list()
    ['cat', 'cat']
    """
    true, rates, regions = true_classes(truth), probabilities(errors), np.asarray(regions)
    if rates.ndim != 2:
        raise InputError(
            f"{option('errors')} must be a (region, annotator) matrix of probabilities."
        )
    if regions.shape != true.codes.shape or not np.isin(regions, np.arange(len(rates))).all():
        raise InputError(f"regions must give each item a number from 0 to {len(rates) - 1}.")
    rng = make_rng(random_state)
    items, annotators = assign(len(regions), rates.shape[1], labels_per_item, tail, rng)
    chances = rates[regions.astype(int)[items], annotators]
    labels = _flip(true.codes[items], chances, len(true.values), rng)
    return numbered(items, annotators, labels.astype(np.int32), Nominal(true.values))


def non_homogeneous(
    truth: ArrayLike,
    regions: ArrayLike,
    error: float = 0.35,
    *,
    labels_per_item: int | None = None,
    tail: float = 0.0,
    random_state: Seed = None,
) -> Annotations:
    """One annotator per region: always right there, and wrong elsewhere with chance ``error``.

    Parameters
    ----------
    truth : array-like of shape (item,)
        Each item's true class. There must be two classes or more.
    regions : array-like of int, of shape (item,)
        Each item's part of the feature space, numbered from 0, as :func:`clusters` gives.
    error : float, default 0.35
        An annotator's chance of a wrong label outside their own region.
    labels_per_item : int, optional
        How many different annotators label each item. By default all of them do.
    tail : float, default 0
        With ``labels_per_item``, the r-th annotator is drawn with weight ``r ** -tail``. It runs
        from 0, which shares the work evenly, to 3.
    random_state : int, Generator or RandomState, optional
        Fixes the draw.

    Returns
    -------
    Annotations
        The simulated labels, with items and annotators numbered from 0.

    Examples
    --------
    >>> non_homogeneous(["cat", "dog"], [0, 1], error=1.0).to_frame()["label"].to_list()
    ['cat', 'dog', 'cat', 'dog']
    """
    check_number(option("error"), error, 0, 1)
    numbers = np.asarray(regions)
    if numbers.dtype.kind not in "biuf" or not np.isin(numbers, np.arange(numbers.size)).all():
        raise InputError("regions must give each item a whole number, counting from 0.")
    errors = error * (1 - np.eye(int(numbers.max(initial=0)) + 1))
    return biased_coin(
        truth,
        regions,
        errors,
        labels_per_item=labels_per_item,
        tail=tail,
        random_state=random_state,
    )


def confusion_annotators(
    truth: ArrayLike,
    confusion: ArrayLike,
    *,
    labels_per_item: int | None = None,
    tail: float = 0.0,
    random_state: Seed = None,
) -> Annotations:
    """Annotators who each have one accuracy, or a whole confusion matrix.

    Parameters
    ----------
    truth : array-like of shape (item,)
        Each item's true class. There must be two classes or more.
    confusion : array-like of shape (annotator,) or (annotator, true class, given label)
        Accuracies from 0 to 1, or matrices whose rows sum to 1, with the classes sorted.
    labels_per_item : int, optional
        How many different annotators label each item. By default all of them do.
    tail : float, default 0
        With ``labels_per_item``, the r-th annotator is drawn with weight ``r ** -tail``. It runs
        from 0, which shares the work evenly, to 3.
    random_state : int, Generator or RandomState, optional
        Fixes the draw.

    Returns
    -------
    Annotations
        The simulated labels, with items and annotators numbered from 0.

    Examples
    --------
    >>> confusion_annotators(["cat", "dog", "cat"], [0.9, 0.8, 0.6], labels_per_item=2).n_labels
    6
    """
    true, rng = true_classes(truth), make_rng(random_state)
    matrices, n_classes = probabilities(confusion), len(true.values)
    by_accuracy = matrices.ndim == 1
    square = matrices.shape[1:] == (n_classes, n_classes)
    # Loose enough for rows typed to two places, such as 0.33, 0.33, 0.33.
    if not (by_accuracy or (square and np.allclose(matrices.sum(axis=2), 1, atol=0.011))):
        raise InputError(
            f"{option('confusion')} must hold, for each annotator, an accuracy from 0 to 1 or a "
            f"{n_classes} x {n_classes} matrix whose rows sum to 1."
        )
    items, annotators = assign(len(true.codes), len(matrices), labels_per_item, tail, rng)
    if by_accuracy:
        labels = _flip(true.codes[items], 1 - matrices[annotators], n_classes, rng)
    else:
        thresholds = normalize(matrices).cumsum(axis=2)[annotators, true.codes[items], :-1]
        labels = np.sum(rng.random((len(items), 1)) >= thresholds, axis=1)
    return numbered(items, annotators, labels.astype(np.int32), Nominal(true.values))


def add_spammers(
    y: Annotations, truth: ArrayLike, count: int, *, random_state: Seed = None
) -> Annotations:
    """Add annotators who label every item uniformly at random.

    Parameters
    ----------
    y : Annotations
        The crowd to add to. It does not change.
    truth : array-like of shape (item,)
        The true class of each of ``y.items``, in that order.
    count : int
        How many annotators to add. With one seed, a larger count extends a smaller one.
    random_state : int, Generator or RandomState, optional
        Fixes the draw.

    Returns
    -------
    Annotations
        ``y`` with the new annotators last. Integer ids carry on from the largest; otherwise the
        new ids are ``spammer-0``, ``spammer-1`` and so on.

    Examples
    --------
    >>> y = confusion_annotators(["cat", "dog"], [1.0])
    >>> add_spammers(y, ["cat", "dog"], 2, random_state=0).annotators.tolist()
    [0, 1, 2]
    """
    return _add(y, truth, count, 1 - 1 / len(y.classes), "spammer", random_state)


def add_malicious(
    y: Annotations, truth: ArrayLike, count: int, error: float = 0.6, *, random_state: Seed = None
) -> Annotations:
    """Add annotators who label every item and are wrong with probability ``error``.

    Parameters
    ----------
    y : Annotations
        The crowd to add to. It does not change.
    truth : array-like of shape (item,)
        The true class of each of ``y.items``, in that order.
    count : int
        How many annotators to add. With one seed, a larger count extends a smaller one.
    error : float, default 0.6
        The chance of a wrong label. With K classes, more than ``1 - 1 / K`` is worse than chance.
    random_state : int, Generator or RandomState, optional
        Fixes the draw.

    Returns
    -------
    Annotations
        ``y`` with the new annotators last. Integer ids carry on from the largest; otherwise the
        new ids are ``malicious-0``, ``malicious-1`` and so on.

    Examples
    --------
    >>> y = confusion_annotators(["cat", "dog"], [1.0])
    >>> add_malicious(y, ["cat", "dog"], 1, error=1.0).to_frame()["label"].to_list()
    ['cat', 'dog', 'dog', 'cat']
    """
    check_number(option("error", flag="--malicious-error"), error, 0, 1)
    return _add(y, truth, count, error, "malicious", random_state)


def _add(
    y: Annotations, truth: ArrayLike, count: int, error: float, kind: str, random_state: Seed
) -> Annotations:
    check_number("count", count, integer=True)
    true = encode(truth)
    codes = true.recode(match_classes(true.values, y.classes), y.classes).codes
    if len(codes) != len(y) or (codes < 0).any():
        raise InputError("truth must give one of y.classes for each of y.items, in that order.")
    if y.annotators.dtype.kind in "iu":
        names = y.annotators.max() + 1 + np.arange(count)
    else:
        names = np.array([f"{kind}-{n}" for n in range(len(y.annotators) + count)], dtype=object)
        names = names[match_ids(names, y.annotators) < 0][:count]
    rng = make_rng(random_state)
    # One draw per annotator, so that a larger count extends a smaller one with the same seed.
    labels = [_flip(codes, error, len(y.classes), rng) for _ in range(count)]
    added, items = np.indices((count, len(y))).reshape(2, -1)
    item = Encoded(np.concatenate([y.item_codes, items]), y.items)
    everyone = np.concatenate([y.annotators, names])
    annotator = Encoded(np.concatenate([y.annotator_codes, len(y.annotators) + added]), everyone)
    values = np.concatenate([y.label_codes, *labels], dtype=np.int32)
    votes = group_by_item(item, annotator, values, votes_of(y).scale, "all", ReadLog())
    return rebuild(Annotations(votes), gold_values=y.gold_codes)


def _flip(truth: Array, errors: Array | float, n_classes: int, rng: np.random.Generator) -> Array:
    wrong = rng.random(len(truth)) < errors
    labels: Array = (truth + wrong * rng.integers(1, n_classes, len(truth))) % n_classes
    return labels
