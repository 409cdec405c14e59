"""Notices where a published model cannot bear the way in which the labels were collected.

With one to three labels an item its likelihood is nearly flat, and EM can slide until some classes
take the others' items. That shows on the items whose votes all agree, lone votes included.
"""

from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from crowdfit._annotators.one_sided import Sources
from crowdfit._checks.sums import without_repeats
from crowdfit._copies.teams import team_evidence
from crowdfit._core.arrays import Array
from crowdfit._core.errors import option
from crowdfit._core.notices import warn
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.counts import leading_votes, top_classes
from crowdfit._em.incidence import given_counts
from crowdfit._em.remote import AnyPlace, Consensus, RemoteLabels, blocks_of, consensus_in
from crowdfit._labels.annotations import Annotations, rebuild

# A fit has collapsed if this share of the undisputed items, and this many, change class on balance.
_MOST_MOVED, _FEWEST_MOVED = 0.08, 5
# The same share of the majorities is suspect if it drains a class of this much of its own.
_DRAINED = 0.25
# Overturning this share of the majorities is suspect where teams have different items.
_MOST_OVERTURNED = 0.05
# Repeats matter from this share of the labels, and this many.
_MANY_REPEATS, _FEWEST_REPEATS = 1 / 3, 20
# This many gold items outrank the votes: a fit that follows them may overturn any number.
_DECISIVE_GOLD = 10
# Below this share of labels from one-sided sources, a model can go by the other annotators.
_NEARLY_ALL = 0.9


_Labels = TypeVar("_Labels", Annotations, RemoteLabels)


class _Given(NamedTuple):
    counts: Array  # (annotator, given label)


class _Moves(NamedTuple):
    """Items without gold, by (vote or consensus, class)."""

    undisputed: Array
    majorities: Array  # those on which two or more votes, and over half, agree
    overturned: int  # the majorities whose class is not the consensus
    gold: int  # among all the items
    repeats: int  # labels on an item that the same annotator had already labelled


def warn_if_one_sided(y: AnyPlace) -> bool:
    """Warn, and return True, if nearly all labels come from one-sided sources."""
    (given,) = blocks_of(y).total(lambda block: _Given(given_counts(block)))
    if given[Sources.find(given).annotators].sum() <= _NEARLY_ALL * y.n_labels:
        return False
    warn(
        "Nearly all labels come from sources that only ever give one class, as rules do. "
        "This method cannot learn from them, so the votes are kept, with an assumed confidence. "
        f"The default, {option('method', 'auto')}, takes whether a source spoke as evidence."
    )
    return True


def anchored_if_collapsed(y: _Labels, proba: Consensus) -> _Labels | None:
    """If ``proba`` has collapsed, warn and give ``y`` with its undisputed votes held as gold.

    A collapse among the disputed items alone cannot be mended so, and gets only a warning. Nor can
    the excess of confidence that comes of many repeats.
    """
    moves = blocks_of(y).total(partial(_count_moves, proba))
    undisputed, majorities, overturned, n_gold, repeats = moves
    safer = f"The default, {option('method', 'auto')}, is safer."
    if repeats >= max(_MANY_REPEATS * y.n_labels, _FEWEST_REPEATS):
        warn(
            f"{repeats:,} of the {y.n_labels:,} labels are an annotator's repeats on an item. This "
            f"method counts each as an independent vote, so it is too confident. {safer}"
        )
    many = overturned >= max(_MOST_OVERTURNED * majorities[0].sum(), _FEWEST_MOVED)
    if many and team_evidence(y) == 1:
        warn(
            "The annotators work in teams that were given different mixes of classes. This method "
            f"takes a team's mix for its bias, and overturned {overturned:,} majorities. {safer}"
        )
    if n_gold >= _DECISIVE_GOLD:
        return None
    if moved := _many_moved(*undisputed):
        warn(
            f"The fit moved {moved:,} of {undisputed[0].sum():,} items with undisputed votes to "
            "other classes, as this method can when items have few labels. It was fitted again "
            f"with those votes taken as true, so it is too confident. {safer}"
        )
        return _anchored(y) if isinstance(y, Annotations) else y.with_gold_from(_anchored)
    if (moved := _many_moved(*majorities)) and _drained(*majorities):
        warn(
            f"The fit moved {moved:,} of {majorities[0].sum():,} items from their majority's class "
            "to others. This method can mistake annotators who favour a class, or who often label "
            f"alone, for experts. It is then confident, and less accurate than the vote. {safer}"
        )
    return None


def _many_moved(before: Array, after: Array) -> int:
    """How many items change class on balance, or 0 if they are few."""
    moved = int(np.abs(before - after).sum() // 2)
    return moved if moved >= max(_MOST_MOVED * before.sum(), _FEWEST_MOVED) else 0


def _drained(before: Array, after: Array) -> bool:
    """Whether the classes grew more unequal, at a high cost to one of them."""
    lost = before - after >= np.maximum(_DRAINED * before, _FEWEST_MOVED)
    return bool(after @ after > before @ before and lost.any())


def _votes(block: Block) -> tuple[Array, Array, Array]:
    """Each item's leading class, and marks on the ``_Moves``' undisputed items and majorities."""
    sizes, (leader, lead) = np.diff(block.indptr), leading_votes(block)
    if block.gold_codes is not None:
        lead = np.where(block.gold_codes < 0, lead, 0)
    return leader, (lead == sizes) & block.voted, (2 * lead > sizes) & (lead > 1)


def _count_moves(proba: Consensus, block: Block) -> _Moves:
    chosen, (leader, *marks) = top_classes(block, consensus_in(proba, block))[0], _votes(block)
    count = partial(np.bincount, minlength=block.n_classes)
    undisputed, majorities = (np.stack([count(leader[at]), count(chosen[at])]) for at in marks)
    n_gold = 0 if block.gold_codes is None else int(np.sum(block.gold_codes >= 0))
    repeats = len(block.label_codes) - len(without_repeats(block).label_codes)
    overturned = int(np.count_nonzero(marks[1] & (chosen != leader)))
    return _Moves(undisputed, majorities, overturned, n_gold, repeats)


def _anchored(y: Annotations) -> Annotations:
    def gold(block: Block) -> Array:
        leader, undisputed, _ = _votes(block)
        return np.where(undisputed, leader, -1 if block.gold_codes is None else block.gold_codes)

    return rebuild(y, gold_values=LocalBlocks(y).rows(gold).astype(np.int32))
