"""Simulated annotators, for experiments in which the true labels are known.

A simulator of classes takes one per item. Items and annotators are numbered from 0, and a wrong
label is drawn uniformly from the other classes unless a confusion matrix says otherwise.

By default everyone labels everything. With ``labels_per_item``, that many different annotators are
drawn for each item, the r-th with a weight of ``r ** -tail``: 0 shares the work evenly and 1 gives
a long tail. An annotator who is never drawn is not in the result.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import match_classes, match_ids
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import InputError, option
from crowdfit._core.read_log import ReadLog
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._features.join import ID_COLUMN, as_table, has_ids
from crowdfit._labels.annotations import Annotations, rebuild, votes_of
from crowdfit._labels.pairs.simulated import pairwise_annotators
from crowdfit._labels.scales.classes import true_classes
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.scales.numeric import Numeric
from crowdfit._labels.scales.ordinal import Ordinal
from crowdfit._labels.scales.sets import ClassSets
from crowdfit._labels.votes import group_by_item
from crowdfit._read.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from scipy import sparse

_Features: TypeAlias = "ArrayLike | pl.DataFrame | pd.DataFrame | sparse.sparray"

__all__ = [
    "PAPER_ERRORS",
    "add_malicious",
    "add_spammers",
    "biased_coin",
    "clusters",
    "confusion_annotators",
    "multi_label_annotators",
    "noise_curves",
    "non_homogeneous",
    "numeric_annotators",
    "ordinal_annotators",
    "pairwise_annotators",
]

# Eq. 10 of Gil-Gonzalez et al. 2021: the chance of a wrong label, as (cluster, annotator).
PAPER_ERRORS = (
    (0.0, 0.9, 0.5, 0.15, 0.6),
    (0.9, 0.0, 0.3, 0.4, 0.75),
    (0.5, 0.3, 0.0, 0.6, 0.3),
    (0.15, 0.4, 0.6, 0.0, 0.8),
    (0.6, 0.75, 0.3, 0.8, 0.0),
)
_MAX_REDRAWS = 100


def clusters(
    X: _Features, n_clusters: int = 5, *, scale: bool = True, random_state: Seed = None
) -> Array:
    """Each item's k-means cluster, numbered at random.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
        The features, with a row for each item.
    n_clusters : int, default 5
        How many clusters to find.
    scale : bool, default True
        Prepare the features as a classifier does. Otherwise they must be plain numbers.
    random_state : int, Generator or RandomState, optional
        Fixes the draw.

    Returns
    -------
    ndarray of int, of shape (item,)
        Numbers from 0 to ``n_clusters - 1``, to give as ``regions``.

    Examples
    --------
    >>> regions = clusters([[0], [1], [10], [11]], 2, random_state=0)
    >>> (regions == regions[0]).tolist()
    [True, True, False, False]
    """
    from sklearn.cluster import KMeans

    points, rng = _points(X, scale), make_rng(random_state)
    check_number("The number of clusters", n_clusters, 1, len(points), integer=True)
    found = KMeans(n_clusters, n_init=3, random_state=rng.integers(2**31)).fit_predict(points)
    numbered: Array = rng.permutation(n_clusters)[found]
    return numbered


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
    true, rates, regions = true_classes(truth), _probabilities(errors), np.asarray(regions)
    if rates.ndim != 2:
        raise InputError(
            f"{option('errors')} must be a (region, annotator) matrix of probabilities."
        )
    if regions.shape != true.codes.shape or not np.isin(regions, np.arange(len(rates))).all():
        raise InputError(f"regions must give each item a number from 0 to {len(rates) - 1}.")
    rng = make_rng(random_state)
    items, annotators = _assign(len(regions), rates.shape[1], labels_per_item, tail, rng)
    chances = rates[regions.astype(int)[items], annotators]
    labels = _flip(true.codes[items], chances, len(true.values), rng)
    return _numbered(items, annotators, labels, true)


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
    matrices, n_classes = _probabilities(confusion), len(true.values)
    by_accuracy = matrices.ndim == 1
    square = matrices.shape[1:] == (n_classes, n_classes)
    # Loose enough for rows typed to two places, such as 0.33, 0.33, 0.33.
    if not (by_accuracy or (square and np.allclose(matrices.sum(axis=2), 1, atol=0.011))):
        raise InputError(
            f"{option('confusion')} must hold, for each annotator, an accuracy from 0 to 1 or a "
            f"{n_classes} x {n_classes} matrix whose rows sum to 1."
        )
    items, annotators = _assign(len(true.codes), len(matrices), labels_per_item, tail, rng)
    if by_accuracy:
        labels = _flip(true.codes[items], 1 - matrices[annotators], n_classes, rng)
    else:
        thresholds = normalize(matrices).cumsum(axis=2)[annotators, true.codes[items], :-1]
        labels = np.sum(rng.random((len(items), 1)) >= thresholds, axis=1)
    return _numbered(items, annotators, labels, true)


def numeric_annotators(
    truth: ArrayLike,
    noise: ArrayLike,
    bias: ArrayLike = 0.0,
    *,
    typos: float = 0.0,
    labels_per_item: int | None = None,
    tail: float = 0.0,
    random_state: Seed = None,
) -> Annotations:
    """Annotators of numbers: a label is the truth, plus their bias, plus Gaussian noise.

    Parameters
    ----------
    truth : array-like of shape (item,)
        Each item's true value.
    noise : array-like of shape (annotator,) or (item, annotator)
        The standard deviation of each annotator's errors. With a row for each item, as from
        :func:`noise_curves`, it differs from item to item.
    bias : float or array-like of shape (annotator,), default 0
        What each annotator adds to the truth.
    typos : float, default 0
        The chance that a label is ten times too large, as when a decimal point slips.
    labels_per_item, tail, random_state
        As for :func:`confusion_annotators`.

    Returns
    -------
    Annotations
        The simulated labels, of the numeric kind, with items and annotators numbered from 0.

    Examples
    --------
    >>> numeric_annotators([10, 20], [0, 0], [1, -1]).to_frame()["label"].to_list()
    [11.0, 9.0, 21.0, 19.0]
    """
    check_number(option("typos"), typos, 0, 1)
    try:
        true, deviations = (np.asarray_chkfinite(part, float) for part in (truth, noise))
        if true.ndim != 1 or not deviations.ndim or not len(true) or deviations.min() < 0:
            raise ValueError
        offsets = np.broadcast_to(np.asarray_chkfinite(bias, float), deviations.shape[-1])
        deviations = np.broadcast_to(deviations, (len(true), len(offsets)))
    except (TypeError, ValueError):
        raise InputError(
            "Give a true number for each item, and for each annotator a noise of 0 or more and, "
            "if they are biased, a bias."
        ) from None
    rng = make_rng(random_state)
    items, annotators = _assign(len(true), len(offsets), labels_per_item, tail, rng)
    labels = true[items] + rng.normal(offsets[annotators], deviations[items, annotators])
    labels[rng.random(len(labels)) < typos] *= 10
    item = Encoded(items, np.arange(len(true)))
    annotator = Encoded(annotators, np.arange(len(offsets))).used()
    return Annotations(group_by_item(item, annotator, labels, Numeric(), "all", ReadLog()))


def multi_label_annotators(
    truth: ArrayLike,
    recall: ArrayLike,
    false_alarm: ArrayLike = 0.02,
    *,
    classes: Sequence[object] | None = None,
    labels_per_item: int | None = None,
    tail: float = 0.0,
    random_state: Seed = None,
) -> Annotations:
    """Annotators who name any number of classes, missing some and adding others.

    Parameters
    ----------
    truth : array-like of shape (item, class)
        Whether each class applies to each item, as 0 or 1.
    recall : array-like of shape (annotator,) or (annotator, class)
        The chance of naming a class that applies.
    false_alarm : float, or array-like of shape (annotator,) or (annotator, class), default 0.02
        The chance of naming one that does not.
    classes : list, optional
        The names of the columns of ``truth``. By default they are numbered from 0.
    labels_per_item, tail, random_state
        As for :func:`confusion_annotators`.

    Returns
    -------
    Annotations
        The simulated labels, of the multi-label kind, with items and annotators numbered from 0.

    Examples
    --------
    >>> y = multi_label_annotators([[1, 1], [0, 1]], [1, 0], 0, classes=["a", "b"])
    >>> y.to_frame()["label"].to_list()
    ['a|b', '[]', 'b', '[]']
    """
    try:
        true, given = np.asarray(truth, float), [np.asarray(recall, float)]
        shape = len(given[0]), true.shape[1]
        given.append(np.asarray(false_alarm, float))
        rates = np.array([np.broadcast_to(rate.T, shape[::-1]).T for rate in given])
        names = encode(np.arange(shape[1]) if classes is None else list(classes), sort=False).values
        valid = np.isin(true, (0, 1)).all() and ((rates >= 0) & (rates <= 1)).all()
        if not (valid and true.ndim == 2 and true.size and rates.size and len(names) == shape[1]):
            raise ValueError
    except (TypeError, ValueError, IndexError):
        raise InputError(
            "Give the truth as an (item, class) table of 0 and 1, with a name for each class if "
            "any, and for each annotator a recall and a false-alarm rate from 0 to 1."
        ) from None
    rng = make_rng(random_state)
    items, annotators = _assign(len(true), shape[0], labels_per_item, tail, rng)
    chances = np.where(true[items] > 0, *rates[:, annotators])
    scale, values = ClassSets.of(names, rng.random(chances.shape) < chances)
    item = Encoded(items, np.arange(len(true)))
    annotator = Encoded(annotators, np.arange(shape[0])).used()
    return Annotations(group_by_item(item, annotator, values, scale, "all", ReadLog()))


def noise_curves(position: ArrayLike) -> Array:
    """The noise of five annotators whose skill rises and falls together along one axis.

    Each log-variance is a mixture of two fixed waves, as in Gil-Gonzalez et al.'s CCGPMA. The
    variances average about 0.13, 0.21, 1.8, 2.6 and 4.1.

    Parameters
    ----------
    position : array-like of shape (item,)
        Where each item lies, from 0 to 1: a feature, or a one-dimensional embedding of them all.

    Returns
    -------
    ndarray of shape (item, 5)
        Standard deviations, for the ``noise`` of :func:`numeric_annotators`.

    Examples
    --------
    The authors' toy problem:

    >>> x = np.random.default_rng(0).random(100)
    >>> truth = np.sin(2 * np.pi * x) * np.sin(6 * np.pi * x)
    >>> numeric_annotators(truth, noise_curves(x), random_state=0).n_labels
    500
    """
    if (s := _probabilities(position)).ndim != 1:
        raise InputError("position must give each item one number from 0 to 1.")

    def wave(speed: float, phase: float) -> Array:
        return np.exp(1j * np.pi * (speed * s + phase))

    first = 4.5 * wave(2, 1.5).real - 3 * wave(4.3, 0.3).imag + 4 * wave(7, 2.4).real
    second = 4.5 * wave(1.5, 0.5).real + 5 * wave(3, 1.5).imag - 4.5 * wave(8, 0.25).real
    mixing = [[-0.1, 0.01, -0.05, 0.01, -0.01], [0.1, -0.1, 0.01, -0.05, 0.05]]
    return np.exp((np.column_stack([first, second]) @ mixing + [-2.3, -1.77, 0.54, 0.9, 1.42]) / 2)


def ordinal_annotators(
    truth: ArrayLike,
    noise: ArrayLike,
    bias: ArrayLike = 0.0,
    *,
    classes: Sequence[object] | None = None,
    labels_per_item: int | None = None,
    tail: float = 0.0,
    random_state: Seed = None,
) -> Annotations:
    """Annotators who give the grade nearest to the true one plus their bias and normal noise.

    Parameters
    ----------
    truth : array-like of shape (item,)
        Each item's true grade.
    noise : array-like of shape (annotator,)
        The standard deviation of each annotator's errors, in steps of the scale.
    bias : float or array-like of shape (annotator,), default 0
        In steps: negative for a harsh annotator and positive for a lenient one.
    classes : list, optional
        Every grade, from the lowest. It is needed unless the grades are numbers or ordered.
    labels_per_item, tail, random_state
        As in :func:`confusion_annotators`.

    Returns
    -------
    Annotations
        Simulated ordinal labels, with items and annotators numbered from 0.

    Examples
    --------
    >>> ordinal_annotators([1, 2, 3], [0, 0], [0, 1]).to_frame()["label"].to_list()
    [1, 2, 2, 3, 3, 3]
    """
    given = encode(truth)
    options = ReadOptions(classes=classes, column_order=given.order)
    scale, codes = Ordinal.parse(given.values, given.counts(), options, ReadLog())
    true = given.recode(codes, scale.classes)
    if len(true.values) < 2 or (true.codes < 0).any():
        raise InputError("A simulation needs a true grade for every item, and two grades or more.")
    seen = numeric_annotators(
        true.codes,
        noise,
        bias,
        labels_per_item=labels_per_item,
        tail=tail,
        random_state=random_state,
    )
    grades = votes_of(seen).values.round().clip(0, len(true.values) - 1)
    return rebuild(seen, values=grades.astype(np.int32), scale=scale)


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


def _points(X: _Features, scale: bool) -> Array:
    from sklearn.preprocessing import StandardScaler

    from crowdfit._features.featurizer import Featurizer

    table = as_table(X)
    numeric = isinstance(table, np.ndarray) and table.dtype.kind in "biuf" and table.ndim == 2
    if scale and numeric and table.size and np.isfinite(table).all():
        return StandardScaler().fit_transform(table.astype(float))
    if scale:
        return Featurizer.fit(table, dense=True).transform(table)
    with suppress(TypeError, ValueError):
        points = np.asarray(table.drop(ID_COLUMN) if has_ids(table) else table).astype(float)
        if points.ndim == 2 and points.size and np.isfinite(points).all():
            return points
    raise InputError("Unscaled features must be a table of numbers with no gaps. Scale them.")


def _probabilities(values: ArrayLike) -> Array:
    """The values as an array, or one without axes if they are not all from 0 to 1."""
    with suppress(TypeError, ValueError):
        array = np.asarray(values, dtype=float)
        if array.size and np.all((array >= 0) & (array <= 1)):
            return array
    return np.empty(())


def _flip(truth: Array, errors: Array | float, n_classes: int, rng: np.random.Generator) -> Array:
    wrong = rng.random(len(truth)) < errors
    labels: Array = (truth + wrong * rng.integers(1, n_classes, len(truth))) % n_classes
    return labels


def _assign(
    n_items: int, n_annotators: int, per_item: int | None, tail: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each label's item and annotator, drawn without replacement and without a dense table."""
    check_number(option("labels_per_item"), per_item, 1, n_annotators, integer=True, also=[None])
    check_number(option("tail"), tail, 0, 3)
    if per_item is None:
        if tail:
            raise InputError(
                f"{option('tail')} shares out sparse labels, so it needs "
                f"{option('labels_per_item')} too."
            )
        return np.divmod(np.arange(n_items * n_annotators), n_annotators)
    weights = np.arange(1.0, n_annotators + 1) ** -tail
    assigned = np.empty((n_items, per_item), dtype=np.int64)
    for slot in range(per_item):
        rows = np.arange(n_items)
        for _ in range(_MAX_REDRAWS):
            assigned[rows, slot] = rng.choice(n_annotators, len(rows), p=weights / weights.sum())
            rows = rows[(assigned[rows, :slot] == assigned[rows, slot, None]).any(axis=1)]
            if not len(rows):
                break
        # Where those already drawn hold nearly all the weight, redrawing might never end.
        for row in rows:
            left = weights.copy()
            left[assigned[row, :slot]] = 0
            assigned[row, slot] = rng.choice(n_annotators, p=left / left.sum())
    return np.repeat(np.arange(n_items), per_item), assigned.ravel()


def _numbered(items: Array, annotators: Array, labels: Array, true: Encoded) -> Annotations:
    return _annotations(
        Encoded(items, np.arange(len(true.codes))),
        Encoded(annotators, np.arange(annotators.max() + 1)).used(),
        Encoded(labels, true.values),
    )


def _annotations(item: Encoded, annotator: Encoded, label: Encoded) -> Annotations:
    item, annotator, label = (
        Encoded(column.codes.astype(np.int32), column.values) for column in (item, annotator, label)
    )
    scale = Nominal(label.values)
    return Annotations(group_by_item(item, annotator, label.codes, scale, "all", ReadLog()))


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
    result = _annotations(
        Encoded(np.concatenate([y.item_codes, items]), y.items),
        Encoded(
            np.concatenate([y.annotator_codes, len(y.annotators) + added]),
            np.concatenate([y.annotators, names]),
        ),
        Encoded(np.concatenate([y.label_codes, *labels]), y.classes),
    )
    return rebuild(result, gold_values=y.gold_codes, scale=votes_of(y).scale)
