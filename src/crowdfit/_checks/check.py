"""Warns where a consensus should not be believed, naming the cause and the mend."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from crowdfit._checks.chance import agreeing_annotators, chance_level, class_order, pair_sums
from crowdfit._checks.sums import ConsensusSums, PairSums, sum_consensus
from crowdfit._columns.wording import count, listing, percent, quote
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import option
from crowdfit._core.notices import warn_first
from crowdfit._em.blocks import Block, Blocks, LocalBlocks
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import in_classes
from crowdfit._labels.scales.order import class_numbers

# Fewer labels or items than this show no pattern.
_FEWEST = 10
# Fewer values than this are grades, and whole numbers within this span are grades or ids.
_FEWEST_NUMBERS, _WIDEST_SCALE = 7, 12
# A scale with more numbers than this is a measurement.
_MOST_GRADES = 30
# Annotators who match exactly this often are choosing among classes, whatever those are called.
_KAPPA_OF_CLASSES = 0.4
_KAPPA_OF_GUESSES, _GAPS = 0.1, 3
_NEARLY_ALL_ITEMS = 0.98
# A class that takes nearly all items is suspect if others have this much of the vote, or of labels.
_OTHERS_BY_VOTE, _OTHERS_BY_LABELS = 0.1, 0.25
_MANY_OVERTURNED = 0.2
# A label that an annotator uses this rarely, beside their commonest, is a slip.
_SLIP = 0.05


def check_fit(y: Annotations, classes: Array, proba: Array, informative: bool = False) -> None:
    """Check the (item, class) consensus of ``y``, whose columns follow ``classes``.

    ``informative`` says that more than their agreement has shown the labels to be no guesses.
    """
    if y.n_labels:
        y = in_classes(y, classes, y.kind)
        check_blocks(y, LocalBlocks(y), lambda block: block.rows_of(proba), informative)


def check_blocks(
    header: Annotations, blocks: Blocks, proba: Callable[[Block], Array], informative: bool = False
) -> None:
    """Check labels wherever they live. ``header`` has their annotators and classes."""
    classes, numbers = header.classes, class_numbers(header.classes)
    pairs = pair_sums(header, blocks)
    near_misses = _near_misses(pairs, class_order(classes))
    if header.kind == "nominal" and (message := _numbers(pairs, numbers, near_misses)):
        # All else that is odd follows from this.
        warn_first([message])
        return
    sums = blocks.total(partial(sum_consensus, proba))
    level = chance_level(blocks, pairs)
    at_chance = level == "at" and not near_misses and not informative
    messages = [
        _vocabulary(pairs, header.annotators, classes)
        or (_chance(blocks, pairs, header.annotators) if at_chance else ""),
        _never_differ(pairs) if level == "perfect" else "",
        _many_grades(numbers) if header.kind == "ordinal" else "",
        _one_class(sums, classes),
        _overturned(sums),
    ]
    warn_first([message for message in messages if message])


def _near_misses(pairs: PairSums, places: Array) -> bool:
    """Whether labels that differ lie clearly closer in the classes' order than by chance."""
    differing = pairs.pairs - pairs.agreeing
    if differing < _FEWEST:
        return False
    spread = pairs.shares @ (places - pairs.shares @ places) ** 2
    by_chance = 2 * spread / (1 - pairs.chance)
    # A squared step varies by about 1.2 of its mean, and this is four standard errors.
    bar = min(np.exp(-4.8 / np.sqrt(min(differing, 3 * pairs.items))), 0.9)
    return bool(pairs.squared_steps / differing < bar * by_chance)


def _numbers(pairs: PairSums, numbers: Array | None, near_misses: bool) -> str:
    if numbers is None or (pairs.pairs and pairs.kappa > _KAPPA_OF_CLASSES):
        return ""
    given = numbers[pairs.shares > 0]
    # Ids run without wide gaps, or else annotators agree on them. Guesses at a quantity do neither.
    scattered = pairs.pairs >= _FEWEST and pairs.kappa < _KAPPA_OF_GUESSES
    scattered &= len(given) >= 2 * _FEWEST and np.ptp(given) > _GAPS * len(given)
    measured = np.any(given % 1) or scattered or (near_misses and np.ptp(given) > _WIDEST_SCALE)
    if len(given) < _FEWEST_NUMBERS or not measured:
        return ""
    return (
        f"The labels are numbers from {given.min():g} to {given.max():g}, but were read as "
        f"{len(given):,} unrelated classes, so a near miss counts as wholly wrong and the "
        f"accuracies mean little. For scores or measurements, use {option('kind', 'numeric')}."
    )


def _many_grades(numbers: Array | None) -> str:
    if numbers is None or len(numbers) <= _MOST_GRADES:
        return ""
    return (
        f"The labels are {len(numbers):,} different numbers, too many to tell apart as grades, so "
        f"confidence and accuracy mean little. For scores, use {option('kind', 'numeric')}."
    )


def _vocabulary(pairs: PairSums, annotators: Array, classes: Array) -> str:
    """A group that shares no class with the others, or one annotator's own word for a class."""
    used = pairs.used * (pairs.used > _SLIP * pairs.used.max(axis=1, keepdims=True))
    found = _group_apart(pairs, used, annotators, classes) or _own_word(
        pairs, used, annotators, classes
    )
    return (
        found
        and f"{found} If these mean the same, spell each class one way in the labels and fit again."
    )


def _group_apart(pairs: PairSums, used: Array, annotators: Array, classes: Array) -> str:
    if used.all(axis=0).any():  # one class joins everybody
        return ""
    who, label = np.nonzero(used)
    nodes = len(annotators) + len(classes)
    graph = sparse.coo_array((used[who, label], (who, len(annotators) + label)), (nodes, nodes))
    n_groups, groups = sparse.csgraph.connected_components(graph, directed=False)
    of_annotator, of_class = np.split(groups, [len(annotators)])
    labels, paired, contested = (
        np.bincount(of_annotator, counts, n_groups)
        for counts in (used.sum(axis=1), pairs.paired, pairs.contested)
    )
    main, words = labels.argmax(), np.bincount(of_class, minlength=n_groups)
    # A source with one class is a rule, and annotators who never meet may have different tasks.
    apart = (words > 1) & (labels >= 3 * words) & (words[main] > 1)
    apart &= contested >= np.maximum(_FEWEST, 0.9 * paired)
    apart[main] = False
    if apart.any():
        group = np.flatnonzero(apart)[labels[apart].argmax()]
        names = annotators[of_annotator == group]
        subject = "annotator {} shares" if len(names) == 1 else "annotators {} share"
        return (
            f"The {subject.format(listing(names))} no class with the others: they write "
            f"{listing(classes[of_class == group])} where the others write "
            f"{listing(classes[of_class == main])}, so they seem never to agree."
        )
    return ""


def _own_word(pairs: PairSums, used: Array, annotators: Array, classes: Array) -> str:
    totals, sizes = pairs.used.sum(axis=0), pairs.used.sum(axis=1)
    for word in np.flatnonzero((np.count_nonzero(used, axis=0) == 1) & (totals >= _FEWEST)):
        user = used[:, word].argmax()
        mine, theirs = pairs.used[user], totals - pairs.used[user]
        avoided = (mine == 0) & (normalize(theirs) * sizes[user] >= _FEWEST)
        alone = theirs[word] <= _SLIP * mine[word] and np.count_nonzero(used[user]) > 1
        if alone and avoided.any() and pairs.contested[user] >= 0.9 * mine[word]:
            return (
                f"The annotator {quote(annotators[user])} writes {quote(classes[word])}, a class "
                f"of their own, and never {listing(classes[avoided])} as the others do."
            )
    return ""


def _chance(blocks: Blocks, pairs: PairSums, annotators: Array) -> str:
    few = agreeing_annotators(blocks, pairs)
    # If most agree with someone and the whole is still at chance, they form opposed groups.
    if 0 < pairs.paired[few].sum() <= pairs.paired.sum() / 2:
        return (
            f"Only the annotators {listing(annotators[few])} clearly agree with one another, and "
            "the others may be guessing. The consensus can be no better than those few, and a "
            "plain vote drowns them out. Check that they do not copy one another, or test them on "
            f"gold ({option('gold')})."
        )
    return (
        f"The annotators agree no more often than chance: {percent(pairs.agreeing / pairs.pairs)} "
        f"of the time, where random labels would give {percent(pairs.expected / pairs.pairs)}. "
        "The consensus may be no better than a guess. Check that the item ids line up between "
        "annotators and that they all mean the same by each class, or test them on gold "
        f"({option('gold')})."
    )


def _never_differ(pairs: PairSums) -> str:
    return (
        f"The annotators never once differ on the {count(pairs.items, 'item')} that they share. "
        "Independent annotators do, so these labels are probably copies of one answer, and their "
        "agreement does not show that it is right. Check that the file holds each annotator's own "
        f"label and not a merged or pre-filled one, or test them on gold ({option('gold')})."
    )


def _one_class(sums: ConsensusSums, classes: Array) -> str:
    top, items = sums.consensus.argmax(), sums.consensus.sum()
    if items < 2 * _FEWEST or sums.consensus[top] < _NEARLY_ALL_ITEMS * items:
        return ""
    by_vote, by_labels = (sums.vote.sum() - sums.vote[top]) / items, 1 - sums.labels[top] / items
    if by_vote < _OTHERS_BY_VOTE and by_labels < _OTHERS_BY_LABELS:
        return ""
    mend = "Look for annotators who always give that class, or give gold"
    if by_vote >= _OTHERS_BY_VOTE:
        mend = "The model has taken the rest for mistakes. Compare the plain vote, or give gold"
    return (
        f"One class takes everything: the consensus is {quote(classes[top])} on "
        f"{percent(sums.consensus[top] / items)} of the items, though {percent(by_labels)} of an "
        f"item's labels name another class on average. {mend} for every class ({option('gold')})."
    )


def _overturned(sums: ConsensusSums) -> str:
    if sums.overturned < max(_FEWEST, _MANY_OVERTURNED * sums.unanimous):
        return ""
    return (
        f"The model overturns {sums.overturned:,} of the {sums.unanimous:,} unanimous votes, which "
        "is more often a sign that it does not suit these labels than that the annotators were "
        "all wrong. Compare the plain vote, or settle some of those items and give them as gold "
        f"({option('gold')})."
    )
