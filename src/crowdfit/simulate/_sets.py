"""Simulated annotators who name any number of classes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from crowdfit._columns.encode import encode
from crowdfit._core.errors import InputError
from crowdfit._core.settings import Seed, make_rng
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.scales.sets import ClassSets
from crowdfit.simulate._assignment import assign, numbered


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
    items, annotators = assign(len(true), shape[0], labels_per_item, tail, rng)
    chances = np.where(true[items] > 0, *rates[:, annotators])
    scale, values = ClassSets.of(names, rng.random(chances.shape) < chances)
    return numbered(items, annotators, values, scale)
