"""Annotators who detect classes: each misses some that apply, and names some that do not.

    class c applies to an item                  with chance share[c]
    annotator r names it if it applies          with chance recall[r, c]
    annotator r names it if it does not         with chance false_alarm[r, c]
    odds(rate[r, c]) = odds(start[c]) * crowd * of_class[c] * of_annotator[r] * own[r, c]

Each class alone is the two-coin model of Raykar et al., "Learning from crowds", JMLR 11, 2010. The
factors tie the classes together. Each is the ratio of observed to expected events, over that of
the other outcome, with pseudo-events on both sides that draw it towards 1.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from crowdfit._annotators.case_mix import log_case_mix
from crowdfit._core.arrays import Array
from crowdfit._em.set_blocks import SetBlock

_EDGE = 1e-6


@dataclass(frozen=True)
class Strengths:
    """Where the rates start, and the pseudo-events of each factor. More means nearer to 1."""

    recall: float = 0.75
    # The share of a class's namings that are false.
    false_share: float = 0.1
    crowd: float = 4.0
    of_class: float = 8.0
    of_annotator: float = 4.0
    own: float = 12.0


class Tally(NamedTuple):
    """Expected counts. They add across blocks."""

    answers: Array  # (annotator,)
    named: Array  # (annotator, class)
    applied: Array  # (annotator, class) items that they answered on, and that have the class
    found: Array  # (annotator, class) those of them on which they named it
    items: int  # that have an answer or gold
    with_class: Array  # (class,)
    log_likelihood: float = 0.0


@dataclass(frozen=True)
class Detection:
    """The rates. Their last row is that of a newcomer, who is typical of the crowd."""

    share: Array  # (class,)
    recall: Array  # (annotator + 1, class)
    false_alarm: Array
    # (annotator, class) how much the log-odds of their items exceed the share's. It keeps a team's
    # items out of its rates, and says nothing of another batch.
    mix: Array | None = None

    def evidence(self, block: SetBlock) -> Array:
        """The (item, class) log-likelihood ratio of the answers, for the class against none."""
        if_not = np.log((1 - self.recall) / (1 - self.false_alarm))
        if_named = (np.log(self.recall / self.false_alarm) - if_not).ravel()
        silent = block.answered @ if_not[: block.answered.shape[1]]
        return silent + block.by_item(if_named[block.cells])


def tally(block: SetBlock, proba: Array) -> Tally:
    """Count under these (item, class) probabilities."""
    known = block.sizes > 0
    known[block.gold_rows] = True
    return Tally(
        block.answered.sum(axis=0),
        block.named,
        block.answered.T @ proba,
        block.by_annotator(proba.ravel()[block.slots]),
        int(known.sum()),
        known @ proba,
    )


def vote_shares(block: SetBlock) -> Array:
    """The share of an item's annotators who named each class; gold where there is some."""
    return block.with_gold(block.votes / np.maximum(block.sizes, 1)[:, None])


@dataclass(frozen=True)
class DetectionSteps:
    """The model's steps for ``run_em``."""

    strengths: Strengths

    def for_crowd_alone(self) -> Self:
        """Steps that take all annotators to be alike."""
        return replace(self, strengths=replace(self.strengths, of_annotator=1e12, own=1e12))

    def e_step(self, rates: Detection, block: SetBlock) -> Tally:
        prior = logit(rates.share) + (0 if block.lift is None else block.lift)
        if rates.mix is not None:
            prior = prior + block.answered @ rates.mix / np.maximum(block.sizes, 1)[:, None]
        log_odds = prior + rates.evidence(block)
        counts = tally(block, block.with_gold(expit(log_odds)))
        # The likelihood if no class applied, and then the factor that the other case brings.
        if_absent = counts.named * logit(rates.false_alarm[:-1])
        if_absent += counts.answers[:, None] * np.log1p(-rates.false_alarm[:-1])
        factor = np.logaddexp(0, log_odds)
        factor[block.gold_rows] = log_odds[block.gold_rows] * block.gold
        factor -= np.logaddexp(0, prior)
        return counts._replace(log_likelihood=float(if_absent.sum() + factor.sum()))

    def m_step(self, counts: Tally) -> Detection:
        named = (counts.named.sum(axis=0) + 0.5) / (counts.answers.sum() + 1)
        # Rare classes are seldom named by mistake too, or every naming of one would be false.
        start = self.strengths.false_share * named
        absent = counts.answers[:, None] - counts.applied
        mix = log_case_mix(np.maximum([counts.applied, absent], 0).T).T
        return Detection(
            (counts.with_class + 0.5) / (counts.items + 1),
            self._rates(np.full(len(named), self.strengths.recall), counts.found, counts.applied),
            self._rates(start, counts.named - counts.found, absent),
            mix[0] - mix[1],
        )

    def objective(self, rates: Detection, counts: Tally) -> float:
        return counts.log_likelihood

    def _rates(self, start: Array, events: Array, trials: Array) -> Array:
        strengths, events = self.strengths, np.clip(events, 0, np.maximum(trials, 0))
        pooled = events.sum(axis=0, keepdims=True), trials.sum(axis=0, keepdims=True)
        crowd = _moved(start[None], *pooled, strengths.crowd, axis=1)
        crowd = _moved(crowd, *pooled, strengths.of_class, axis=())
        rates = _moved(crowd, events, trials, strengths.of_annotator, axis=1)
        return np.vstack([_moved(rates, events, trials, strengths.own, axis=()), crowd])


def _moved(
    rates: Array, events: Array, trials: Array, strength: float, axis: int | tuple[()]
) -> Array:
    """Multiply the odds by one factor along ``axis``, or by one for each cell if it is ()."""
    seen, expected, total = (
        np.sum(counts, axis=axis, keepdims=True) for counts in (events, rates * trials, trials)
    )
    factor = (seen + strength) / (expected + strength)
    factor *= (total - expected + strength) / (total - seen + strength)
    return np.clip(rates * factor / (1 + rates * (factor - 1)), _EDGE, 1 - _EDGE)
