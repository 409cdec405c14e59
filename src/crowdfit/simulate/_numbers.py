"""Simulated annotators of numbers, and of grades, which are rounded numbers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from crowdfit._columns.encode import encode
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._core.read_log import ReadLog
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._labels.annotations import Annotations, rebuild, votes_of
from crowdfit._labels.scales.numeric import Numeric
from crowdfit._labels.scales.ordinal import Ordinal
from crowdfit._read.options import ReadOptions
from crowdfit.simulate._assignment import assign, numbered, probabilities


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
    items, annotators = assign(len(true), len(offsets), labels_per_item, tail, rng)
    labels = true[items] + rng.normal(offsets[annotators], deviations[items, annotators])
    labels[rng.random(len(labels)) < typos] *= 10
    return numbered(items, annotators, labels, Numeric())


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
    if (s := probabilities(position)).ndim != 1:
        raise InputError("position must give each item one number from 0 to 1.")

    def wave(speed: float, phase: float) -> Array:
        return np.exp(1j * np.pi * (speed * s + phase))

    first = 4.5 * wave(2, 1.5).real - 3 * wave(4.3, 0.3).imag + 4 * wave(7, 2.4).real
    second = 4.5 * wave(1.5, 0.5).real + 5 * wave(3, 1.5).imag - 4.5 * wave(8, 0.25).real
    mixing = [[-0.1, 0.01, -0.05, 0.01, -0.01], [0.1, -0.1, 0.01, -0.05, 0.05]]
    return np.exp((np.column_stack([first, second]) @ mixing + [-2.3, -1.77, 0.54, 0.9, 1.42]) / 2)
