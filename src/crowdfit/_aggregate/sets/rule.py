"""All that turns an item's answers into a probability for each class, and how it is fitted.

    log-odds = w0[class] + w1 * bayes + w2 * unnamed + w3 * named + w4 * dissent + w5 * lift

``bayes`` is the log-odds by Bayes' rule under the annotators' rates. ``unnamed`` and ``named`` say
whether anyone named the class, and ``dissent`` is then the share who did not. Without gold, only
``bayes`` and ``lift`` count. Annotators who miss the same faint cases look better than they are,
and no number of unchecked items can show it. So gold does not only join the fit, where those items
outweigh it: the weights are a regression on gold alone.
"""

from dataclasses import dataclass, replace
from operator import sub
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from crowdfit._aggregate.sets.constant import constant_warnings
from crowdfit._annotators.detection import (
    Detection,
    DetectionSteps,
    Strengths,
    Tally,
    tally,
    vote_shares,
)
from crowdfit._annotators.pooled_logistic import WeightPrior, fit_pooled, weigh
from crowdfit._checks.gold_sample import only_corrections
from crowdfit._checks.sets import (
    accord_warnings,
    classes_at_chance,
    measure_accord,
    two_voices_warnings,
)
from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._em.driver import Run, run_em
from crowdfit._em.set_blocks import SetBlock, SetBlocks
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_gold
from crowdfit._store.consistency import check_state

PRIORS = (
    WeightPrior(0, 0, 0.7),
    WeightPrior(1, 0.3, 0),
    WeightPrior(0, 2, 0),
    WeightPrior(0, 0.5, 0),
    WeightPrior(0, 3, 0),
    WeightPrior(1, 0.3, 0),
)
_FOLDS = 10
_MOST_GOLD = 5_000


@dataclass(frozen=True)
class Rule:
    rates: Detection
    weights: Array  # (term, class)

    def proba(self, block: SetBlock) -> Array:
        """(item, class) probabilities, which gold makes certain; NaN without answers or gold."""
        proba = expit(weigh(_terms(self.rates, block), self.weights))
        proba[block.sizes == 0] = np.nan
        return block.with_gold(proba)

    def for_batch(self, annotators: Array, fitted: Array) -> Self:
        """The rule with a row for each of a batch's ``annotators``; the crowd's for a newcomer.

        Newcomers who shared one row would be taken for one annotator's repeats, and count once.
        """
        rates, rows = self.rates, np.append(match_ids(annotators, fitted), -1)
        own = Detection(rates.share, rates.recall[rows], rates.false_alarm[rows])
        return replace(self, rates=own)

    def to_state(self) -> dict[str, Any]:
        rates = {name: getattr(self.rates, name) for name in ("share", "recall", "false_alarm")}
        return rates | {"weights": self.weights}

    @classmethod
    def from_state(cls, state: dict[str, Any], annotators: Array, classes: Array) -> Self:
        sizes = {"rows": np.zeros(len(annotators) + 1), "terms": np.zeros(len(PRIORS))}
        axes: dict[str, tuple[str, ...]] = {name: (name,) for name in sizes}
        axes |= dict.fromkeys(("recall", "false_alarm"), ("rows", "class"))
        axes |= {"classes_": ("class",), "share": ("class",), "weights": ("terms", "class")}
        check_state(state | sizes | {"classes_": classes}, axes)
        rates = Detection(state["share"], state["recall"], state["false_alarm"])
        return cls(rates, state["weights"])


@dataclass(frozen=True)
class RuleFit:
    rule: Rule
    run: Run[Detection, Tally]
    warnings: list[str]


def fit_rule(
    y: Annotations,
    lift: Array | None = None,
    *,
    max_iter: int = 500,
    tol: float = 1e-6,
) -> RuleFit:
    """Learn the annotators. ``lift`` is what features add to each (item, class) log-odds."""
    blocks, steps = SetBlocks(y, lift), DetectionSteps(Strengths())
    accord, start = measure_accord(blocks), blocks.total(lambda b: tally(b, vote_shares(b)))
    if lift is None and not accord.checked.any():
        # One who names a class more often may simply have had more items with it.
        steps = steps.for_crowd_alone()
    run = run_em(steps, blocks, [start], max_iter=max_iter, tol=tol)
    weights = np.repeat([[float(prior.mean)] for prior in PRIORS], blocks.n_classes, axis=1)
    rows = np.flatnonzero(has_gold(y) & (y.labels_per_item() > 0))
    if len(rows) and not only_corrections(y[rows], y):
        rows = rows[:: -(-len(rows) // _MOST_GOLD)]
        weights = _weights_from_gold(y[rows], None if lift is None else lift[rows], steps, run)
    # EM finds two kinds of item in noise too. Such a class gets the share of answers that name it.
    at_chance = classes_at_chance(blocks, accord)
    weights[:, at_chance] = 0
    weights[0, at_chance] = logit((start.with_class + 0.5) / (start.items + 1))[at_chance]
    doubts = accord_warnings(y, accord, at_chance) or two_voices_warnings(y, run.parameters)
    return RuleFit(Rule(run.parameters, weights), run, constant_warnings(y) or doubts)


def _terms(rates: Detection, block: SetBlock) -> Array:
    lift = 0.0 if block.lift is None else block.lift
    named, shares = block.votes > 0, block.votes / np.maximum(block.sizes, 1)[:, None]
    bayes = logit(rates.share) + rates.evidence(block)
    return np.array(np.broadcast_arrays(1.0, bayes, ~named, named, named * (1 - shares), lift))


def _weights_from_gold(
    gold: Annotations, lift: Array | None, steps: DetectionSteps, run: Run[Detection, Tally]
) -> Array:
    """Each gold item is judged by rates that were counted without it, as other items are."""
    terms, targets = [], []
    for fold in range(min(_FOLDS, len(gold))):
        rows = np.arange(fold, len(gold), _FOLDS)
        blocks = SetBlocks(gold[rows], None if lift is None else lift[rows])
        own = blocks.total(lambda block: tally(block, block.gold.astype(float)))
        rates = steps.m_step(Tally(*map(sub, run.statistics, own)))
        terms += [_terms(rates, block) for block in blocks.blocks]
        targets += [block.gold for block in blocks.blocks]
    return fit_pooled(np.concatenate(terms, axis=1), np.concatenate(targets), PRIORS)
