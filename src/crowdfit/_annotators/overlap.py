"""Whether the labels can say anything about quality, and what to report when they cannot."""

from functools import partial

import numpy as np

from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import option
from crowdfit._core.notices import warn
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.counts import count_votes
from crowdfit._em.incidence import label_items
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold

# The share of labels taken to be known, and not guessed, where nothing checks them.
ASSUMED_COMPETENCE = 0.6


def is_identifiable(y: Annotations) -> bool:
    """Whether any label can be checked, against another annotator's or against gold."""
    return any(map(_has_check, LocalBlocks(y).blocks))


def _has_check(block: Block) -> bool:
    items, annotators = label_items(block), block.annotator_codes
    if np.any((items[1:] == items[:-1]) & (annotators[1:] != annotators[:-1])):
        return True
    return block.gold_codes is not None and bool(np.any(block.gold_codes[block.voted] >= 0))


def warn_if_unidentifiable(y: Annotations) -> bool:
    """Warn, and return True, if no label can be checked."""
    if is_identifiable(y):
        return False
    warn(
        "Annotators never overlap: no item was labelled by two of them, so their quality is not "
        "identifiable. The votes are kept as they are, and the confidence is an assumption. "
        f"Have some items labelled by several annotators, or give gold ({option('gold')})."
    )
    return True


def unchecked_votes(y: Annotations, competence: float) -> Array:
    """(item, class) probabilities that keep each item's vote without being certain of it."""
    return LocalBlocks(y).rows(partial(unchecked_block, competence))


def unchecked_block(competence: float, block: Block) -> Array:
    """``unchecked_votes`` for one block."""
    proba = competence * normalize(count_votes(block)) + (1 - competence) / block.n_classes
    return clamp_gold(proba, block.gold_codes)
