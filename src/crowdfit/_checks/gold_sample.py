"""Whether the gold can speak for the items that have none, and for how many each gold item speaks.

Gold that was drawn at random looks like the other items in everything that the labels show. Each
such signal's mean over the gold is held against Bernstein's bound

    P(mean - expected > gap) <= exp(-gap^2 / (2 variance + 2 reach gap / 3))

which, unlike a normal test, raises no false alarms on rare classes. It is too lax for a handful of
items, which are also held against Chernoff's bound.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._columns.wording import count, quote
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.remote import AnyPlace, rows_where, sample_rows, total_of
from crowdfit._labels.annotations import Annotations, votes_of
from crowdfit._labels.fitting import has_gold
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.scales.sets import ClassSets

FEWEST_GOLD = 5
# A bound on the chance that a random sample is doubted. The real chance is about a tenth of it.
_FALSE_ALARMS = 0.01
_FALSE_ALARMS_IF_STATED = 0.0005
_SMALL_SAMPLE = 50
_MOST_COMPARED_LABELS = 1_000_000
_LEVELS, _TILTS = 1000, np.geomspace(0.5, 500, 30)
_ONE_CLASS_BY_LUCK = 0.002
_CLEAR_VOTE = 0.8
_MOSTLY_WRONG, _NEARLY_ALL_WRONG = 0.8, 0.95
_FEWEST_CORRECTIONS, _CLEARLY = 3, 1.645
_CORRECTIONS = "it holds little but corrections, of items on which the annotators were split"
_DISPUTED = "its items are harder than the others, as those at the top of the review queue are"
_WEAKLY_LABELLED = "its items have weaker annotators, as those at the top of the review queue do"
_EARLY = (
    "it lies among the first items, as when others were added after the draw, or the sheet was "
    "sorted and then left unfinished"
)
_LATE = "it lies among the last items, as when a spreadsheet dropped the leading zeros of some ids"


class GoldSample(NamedTuple):
    """The gold, as a sample of the items that have a label."""

    rows: Array  # the positions of the sampled items
    weights: Array  # for how many items without gold each of them stands
    n_rest: int  # how many labelled items have no gold
    known: Array  # the positions of the labelled items with gold, sampled or not
    stated: bool  # whether the gold came with its probabilities
    fault: str | None = None  # why it gives no interval
    harder: bool = False  # whether the sampled items are clearly the more doubtful

    @property
    def n_items(self) -> int:
        return self.n_rest + len(self.known)

    @property
    def warning(self) -> str:
        """What to tell the user of a ``fault``."""
        return (
            f"{self.fault} It settles its own items, but cannot speak for the others, so it gives "
            "no interval. crowdfit sample draws items that can."
        )


class _Signal(NamedTuple):
    values: Array  # one for each item
    if_low: str
    if_high: str


class _Rest(NamedTuple):
    n_items: int


def is_labelled(y: Annotations) -> Array:
    """Marks the items that a sample speaks for."""
    return y.labels_per_item() > 0


def lacks_gold(y: Annotations) -> Array:
    """Marks those of them that are without gold."""
    return is_labelled(y) & ~has_gold(y)


def gold_sample(y: AnyPlace) -> GoldSample:
    """Weigh the gold of ``y`` by its probabilities, and check that it looks drawn at random."""
    known, n_rest = rows_where(y, _is_known), total_of(y, _count_rest).n_items
    given = votes_of(y[known]).gold_probability
    probability = np.ones(len(known)) if given is None else given
    # Gold with no probability, beside gold that has one, speaks only for its own items.
    rows, inverse = known[probability > 0], 1 / probability[probability > 0]
    sample = GoldSample(rows, np.zeros(len(rows)), n_rest, known, given is not None)
    if not n_rest:
        return sample._replace(rows=known, weights=np.zeros(len(known)))
    if (probability == 0).any():
        return sample._replace(fault="The gold's probabilities could not be read.")
    if len(rows) < FEWEST_GOLD:
        return sample._replace(fault=f"There is gold for only {count(len(rows), 'sampled item')}.")
    # Scaled to the number of items, which also allows for rows that were left blank.
    weights = np.maximum(inverse * (len(rows) + n_rest) / inverse.sum() - 1, 0)
    sample = sample._replace(weights=weights * n_rest / weights.sum())
    if not (signs := _signs_of_picking(y, sample)):
        return sample
    harder = not {_CORRECTIONS, _DISPUTED, _WEAKLY_LABELLED}.isdisjoint(signs)
    return sample._replace(fault=f"The gold looks hand-picked: {signs[0]}.", harder=harder)


def _is_known(y: Annotations) -> Array:
    return is_labelled(y) & has_gold(y)


def _count_rest(y: Annotations) -> _Rest:
    return _Rest(int(lacks_gold(y).sum()))


def _signs_of_picking(y: AnyPlace, sample: GoldSample) -> list[str]:
    """Compare the sampled items with the rest or, if those are many, with some of them."""
    others = sample_rows(y, _MOST_COMPARED_LABELS)
    positions = np.arange(len(y)) if isinstance(others, slice) else np.union1d(others, sample.rows)
    some, rows = y[positions], np.searchsorted(positions, sample.rows)
    if not len(rest := np.flatnonzero(lacks_gold(some))):
        return []
    drawn, pool = some[rows], np.concatenate([rows, rest])
    signals = _signals(some[pool])
    # The first items of a shuffled file are a fair sample, but no stated draw gives them.
    if sample.stated:
        signals = chain(signals, [_Signal(positions[pool] / len(y), _EARLY, _LATE)])
    weights = sample.weights * (len(rest) / sample.n_rest)
    return [
        *([_CORRECTIONS] if only_corrections(drawn, some) else []),
        *_one_class(drawn, some[rest]),
        *_unlike_the_rest(signals, weights, stated=sample.stated),
    ]


def only_corrections(known: Annotations, others: Annotations) -> bool:
    """Whether the gold of ``known`` was recorded only where the vote was wrong.

    A crowd that swaps the classes contradicts gold too, but on items as undisputed as the others.
    """
    votes = votes_of(known)
    if not isinstance(votes.scale, Nominal | ClassSets) or votes.gold_values is None:
        return False
    shares, lead = vote_shares(known), _leads(known)
    if isinstance(votes.scale, ClassSets):
        wrong = (np.abs(shares - votes.scale.members[votes.gold_values]) > 0.5).any(axis=1)
    else:
        untied = np.sum(shares == lead[:, None], axis=1) == 1
        wrong = (shares.argmax(axis=1) != votes.gold_values)[untied]
    # A whole set is more often wrong than a class is.
    most = _NEARLY_ALL_WRONG if isinstance(votes.scale, ClassSets) else _MOSTLY_WRONG
    if wrong.sum() < max(most * len(wrong), _FEWEST_CORRECTIONS):
        return False
    usual = _leads(others)[is_labelled(others)]
    return bool(usual.mean() - lead.mean() > _CLEARLY * usual.std() / np.sqrt(len(lead)) + 1e-9)


def _leads(y: Annotations) -> Array:
    """How undisputed each item's vote is, from 0 to 1."""
    shares = vote_shares(y)
    if isinstance(votes_of(y).scale, ClassSets):
        return np.maximum(shares, 1 - shares).prod(axis=1)
    return shares.max(axis=1)


def vote_shares(y: Annotations) -> Array:
    """(item, class): the share of an item's labels that name the class."""
    scale = votes_of(y).scale
    named = _label_counts(y) @ scale.members if isinstance(scale, ClassSets) else y.vote_counts()
    return named / np.maximum(y.labels_per_item(), 1)[:, None]


def _label_counts(y: Annotations) -> sparse.csr_array:
    """(item, different label) counts."""
    votes = votes_of(y)
    width = len(votes.scale.members if isinstance(votes.scale, ClassSets) else y.classes)
    return sparse.csr_array((np.ones(y.n_labels), (y.item_codes, votes.values)), (len(y), width))


def _one_class(drawn: Annotations, rest: Annotations) -> list[str]:
    if not isinstance(votes_of(drawn).scale, Nominal) or drawn.gold_codes is None:
        return []
    only, *others = np.unique(drawn.gold_codes)
    if others:
        return []
    votes = rest.vote_counts()
    sizes = votes.sum(axis=1)
    clearly_other = (sizes > 1) & (sizes - votes[:, only] >= _CLEAR_VOTE * sizes)
    if (1 - clearly_other.mean()) ** len(drawn) >= _ONE_CLASS_BY_LUCK:
        return []
    return [f"all of it is {quote(drawn.classes[only])}, though many items clearly are not"]


def _unlike_the_rest(signals: Iterator[_Signal], weights: Array, *, stated: bool) -> list[str]:
    """The clearest ways in which the sampled items, which come first, differ by more than luck."""
    n_rows, whole = len(weights), weights + 1
    n_items = whole.sum()
    variance_weights = whole * weights / n_items**2
    surprises = []
    for values, if_low, if_high in signals:
        away = values - values.mean()
        gap = whole @ away[:n_rows] / n_items
        variance = away.var() * variance_weights.sum()
        if stated:
            variance = max(variance, variance_weights @ (away[:n_rows] - gap) ** 2)
        reach = np.max(away * np.sign(gap)) * whole.max() / n_items
        surprise = gap**2 / max(2 * variance + 2 * reach * abs(gap) / 3, TINY)
        if n_rows <= _SMALL_SAMPLE and not stated:
            surprise = max(surprise, chernoff_surprise(values, np.arange(n_rows)))
        surprises.append((surprise * (abs(gap) > 1e-9), if_high if gap > 0 else if_low))
    allowed = _FALSE_ALARMS_IF_STATED if stated else _FALSE_ALARMS
    bar, most = np.log(2 * len(surprises) / allowed), max(surprises)[0]
    # One way of picking moves several signals, and the earlier ones name it better.
    return [sign for surprise, sign in surprises if surprise > max(bar, most / 3)]


def chernoff_surprise(values: Array, rows: Array) -> float:
    """At most ``exp(-this)`` is the chance that random rows have a mean as far out on that side.

    The values lie between 0 and 1.
    """
    levels = np.rint(values * _LEVELS).astype(int)
    shares = np.bincount(levels) / len(levels)
    beyond = (np.flatnonzero(shares) - levels[rows].mean()) / _LEVELS
    tilts = _TILTS * np.sign(levels[rows].mean() - levels.mean())
    return -len(rows) * float(np.log(np.min(np.exp(np.outer(tilts, beyond)) @ shares[shares > 0])))


def _signals(y: Annotations) -> Iterator[_Signal]:
    """What the labels alone show of each item. Every item of ``y`` has one."""
    from scipy.stats import rankdata

    sizes, items, votes = y.labels_per_item(), y.item_codes, votes_of(y)

    def item_mean(per_label: Array) -> Array:
        return np.bincount(items, per_label) / sizes

    def ranks(values: Array) -> Array:
        return rankdata(values.round(9)) / len(values)

    yield _Signal(
        ranks(sizes),
        "its items have fewer labels than the others",
        "its items have more labels than the others, as a platform's test questions do",
    )
    if isinstance(votes.scale, Nominal | ClassSets):
        alike = _label_counts(y)[items, votes.values]
        agrees = (alike - 1) / np.maximum(sizes - 1, 1)[items]
        levels = [
            (shares, f"are labelled {quote(name)}", "often")
            for shares, name in zip(vote_shares(y).T, y.classes, strict=True)
        ]
        if isinstance(votes.scale, ClassSets):
            empty = votes.scale.members.sum(axis=1) == 0
            levels.insert(0, (item_mean(empty[votes.values]), "are given no class", "often"))
        words = ("less", "more")
    else:
        values = ranks(votes.values)
        agrees = -np.abs(values - item_mean(values)[items])
        levels = [(ranks(item_mean(values)), "have", "labels")]
        words = ("lower", "higher")
    yield _Signal(
        ranks(item_mean(agrees)),
        _DISPUTED,
        "its items are easier than the others, as the surest items are",
    )
    for level, verb, what in levels:
        yield _Signal(level, *(f"its items {verb} {word} {what} than the others" for word in words))
    checked = (sizes > 1)[items]
    usual = agrees[checked].mean() if checked.any() else 0.0
    skill = (np.bincount(y.annotator_codes, agrees * checked) + usual) / (
        np.bincount(y.annotator_codes, checked) + 1
    )
    yield _Signal(
        ranks(item_mean(skill[y.annotator_codes])),
        _WEAKLY_LABELLED,
        "its items have stronger annotators than the others",
    )
