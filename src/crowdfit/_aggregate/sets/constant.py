"""Annotators who give one answer to every item, such as the form's default."""

import numpy as np

from crowdfit._columns.wording import listing
from crowdfit._core.arrays import Array
from crowdfit._core.errors import option
from crowdfit._labels.annotations import Annotations, votes_of

# One answer throughout is right if the items were alike, so others must often differ from it.
_FEWEST_CONTESTED, _CONTESTED_SHARE = 10, 1 / 3


def one_answer(y: Annotations) -> Array:
    """Mark the annotators whose answers are all the same."""
    return _alike(votes_of(y).values, y.annotator_codes, len(y.annotators))


def contradicted(y: Annotations, annotators: Array) -> Array:
    """Mark those of the marked ``annotators`` on whose items the answers often differ."""
    if not annotators.any():
        return annotators
    items = y.item_codes
    contested = ~_alike(votes_of(y).values, items, len(y))[items]
    n_contested = np.bincount(y.annotator_codes, contested, len(annotators))
    enough = np.maximum(_CONTESTED_SHARE * y.labels_per_annotator(), _FEWEST_CONTESTED)
    return annotators & (n_contested >= enough)


def constant_warnings(y: Annotations) -> list[str]:
    """Where they are the majority their agreement looks like skill, and the fit follows them."""
    if not (constant := contradicted(y, one_answer(y))).any():
        return []
    votes, sizes = np.bincount(y.item_codes, constant[y.annotator_codes]), y.labels_per_item()
    if np.sum((votes > 1) & (2 * votes >= sizes[: len(votes)])) < _FEWEST_CONTESTED:
        return []
    return [
        f"The annotators {listing(y.annotators[constant].tolist())} each give one answer to every "
        "item, and on some items they are half of the annotators or more, so the consensus there "
        f"may only repeat them. Unless those items are alike, leave them out ({option('exclude')})."
    ]


def _alike(values: Array, groups: Array, n_groups: int) -> Array:
    some = np.zeros(n_groups, values.dtype)
    some[groups] = values
    return np.bincount(groups, values != some[groups], n_groups) == 0
