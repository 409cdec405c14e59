"""Sources that give one class or abstain, such as rules and detectors.

The label of such a source says nothing, since it is always the same. Whether it spoke is the
evidence (Ratner et al., "Data programming", NeurIPS 2016):

    P(source r speaks | class k) = hit[r] if k is the source's class else false_alarm[r]

So a label weighs the log-odds of its rate, and every item starts as if all sources were silent.
"""

from typing import NamedTuple, Self

import numpy as np

from crowdfit._annotators.confusion import shrink
from crowdfit._core.arrays import TINY, Array, normalize

# The chance of taking anyone in an ordinary crowd for a one-sided source.
SOURCE_FALSE_ALARMS = 0.01
# Silence is never taken as proof: a source may not have been run on an item.
_MOST_RATE = 0.9
_UNSEEN_STEPS = 5


class Sources(NamedTuple):
    """The annotators who only ever give one class."""

    annotators: Array
    classes: Array
    dominant: bool  # they gave most of the labels

    @classmethod
    def find(cls, given: Array, false_alarms: float = SOURCE_FALSE_ALARMS) -> Self:
        """From (annotator, given label) counts: those whose run of one class is not luck."""
        totals = np.einsum("rl->r", given)
        single = np.flatnonzero(np.einsum("rl->r", (given > 1e-9).astype(float)) == 1)
        classes, shares = given[single].argmax(axis=1), normalize(np.einsum("rl->l", given))
        clear = shares[classes] ** totals[single] < false_alarms / len(given)
        # Among rules, one that seldom speaks is a rule too.
        dominant = bool(2 * totals[single[clear]].sum() > totals.sum())
        return cls(single[clear | dominant], classes[clear | dominant], dominant)

    def log_weights(
        self, right: Array, spoken: Array, class_totals: Array, competence: float, strength: float
    ) -> tuple[Array, Array, Array]:
        """Each source's log weight when right and when wrong, and each class's for all silent.

        Of each source's ``spoken`` labels ``right`` were right. Together they are drawn, by
        ``strength`` labels, towards someone with ``competence``.
        """
        own = self.classes[:, None] == np.arange(len(class_totals))
        chance = normalize(class_totals)[self.classes]
        beyond_chance = np.maximum(np.sum(right - spoken * chance), 0)
        common = shrink(beyond_chance, spoken @ (1 - chance), competence, strength)
        # The precision that each would have if all multiplied the odds of their class alike.
        usual = common + (1 - common) * chance
        odds = chance * (spoken @ (usual * (1 - chance))) / (spoken @ ((1 - usual) * chance))
        usual = odds / (odds + 1 - chance)
        precision = _beyond_luck(shrink(right, spoken, usual, strength), spoken, usual)
        items = class_totals
        for _ in range(_UNSEEN_STEPS if self.dominant else 1):
            inside, outside = own @ items, ~own @ items
            hit = np.minimum(spoken * precision / inside, _MOST_RATE)
            hit = _beyond_luck(hit, inside, hit @ inside / inside.sum())
            false_alarm = hit * np.minimum((1 - precision) / precision * inside / outside, 1)
            silence = np.log1p(-np.where(own, hit[:, None], false_alarm[:, None])).sum(axis=0)
            if self.dominant:  # the items on which all were silent are missing from the totals
                items = class_totals / np.maximum(-np.expm1(silence), 1 - _MOST_RATE)
        log_right, log_wrong = (np.log(rate / (1 - rate)) for rate in (hit, false_alarm))
        return log_right, log_wrong, silence + np.log(items / class_totals)


def _beyond_luck(rates: Array, trials: Array, usual: Array) -> Array:
    """Rates that differ from ``usual`` only so far as luck cannot explain (James and Stein)."""
    pearson = np.sum(trials * (rates - usual) ** 2 / (usual * (1 - usual)))
    by_luck = len(rates) - 1
    return rates + by_luck / max(pearson, by_luck, TINY) * (usual - rates)
