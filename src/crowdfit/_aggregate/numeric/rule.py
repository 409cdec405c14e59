"""Fits the rule that turns an item's numbers into its consensus. It needs only sums over blocks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from crowdfit._aggregate.numeric.blend import Blend, choose_blend, settle_level
from crowdfit._aggregate.numeric.gold import (
    Correction,
    GoldAsPrior,
    fit_correction,
    gold_pairs,
    scatter,
)
from crowdfit._aggregate.numeric.gold_noise import gold_moments, measured_by_gold
from crowdfit._aggregate.numeric.selection import allow_for_selection
from crowdfit._aggregate.numeric.values import item_means, item_medians, item_values
from crowdfit._annotators.bias_posterior import solve_biases
from crowdfit._annotators.gaussian import Crowd
from crowdfit._annotators.gaussian_fit import LabelSummary, fit_crowd, summarize_labels
from crowdfit._annotators.gaussian_steps import Sums
from crowdfit._columns.wording import count, figure, percent
from crowdfit._core.arrays import Z_95, Array
from crowdfit._core.errors import option
from crowdfit._core.notices import warn
from crowdfit._em.driver import Run
from crowdfit._em.incidence import first_labels
from crowdfit._em.number_blocks import NumberBlock, NumberBlocks
from crowdfit._store.consistency import check_state

METHODS = ("auto", "mean", "median", "gaussian")
# With less gold than this, or than this share of the items, a second fit would change nothing.
_GOLD_TO_REFIT, _GOLD_SHARE_TO_REFIT = 10, 0.002
# Annotators who share their errors say less than their number, which a higher power allows for.
_POWERS_ON_GOLD = (1.0, 2.0, 4.0)
_CLEAR_SIGNAL = 3
_FEWEST_TO_COPY = 20
_OVERLAP_FOR_BIASES = 0.2
_FEWEST_REPEATS, _REPEATS_SHARE = 20, 0.1
_BY_ANNOTATOR = ("bias", "variance", "constant", "bias_variance", "bias_covariance", "dof")


@dataclass(frozen=True)
class Rule:
    """All that a prediction depends on."""

    method: str
    crowd: Crowd
    weighting: float = 0.0
    correction: Correction = Correction()  # noqa: RUF009

    @classmethod
    def from_state(cls, state: dict[str, Any], annotators: Array) -> Self:
        """The inverse of ``asdict``."""
        axes = dict.fromkeys(("annotators_", *_BY_ANNOTATOR), ("annotator",))
        check_state(state["crowd"] | {"annotators_": annotators}, axes)
        crowd, correction = Crowd(**state["crowd"]), Correction(**state["correction"])
        return cls(state["method"], crowd, state["weighting"], correction)

    def estimate(self, block: NumberBlock) -> tuple[Array, Array]:
        """Each item's value and standard error, on the annotators' scale."""
        if self.method in ("mean", "median"):
            return (item_means if self.method == "mean" else item_medians)(self.crowd, block)
        return item_values(self.crowd, self.weighting, block)

    def consensus(self, block: NumberBlock) -> Array:
        """(item, 3): the label and its 95% interval. Gold stands as it is."""
        values, errors = self.correction.apply(*self.estimate(block))
        if block.gold is not None:
            known = ~np.isnan(block.gold)
            values[known], errors[known] = block.gold[known], 0
        return np.column_stack([values, values - Z_95 * errors, values + Z_95 * errors])


def fit_rule(
    method: str,
    blocks: NumberBlocks,
    n_gold: int,
    max_iter: int,
    tol: float,
    informed: NumberBlocks | None = None,
) -> tuple[Rule, Run[Crowd, Sums], list[str]]:
    """The rule, the run of EM behind it, and sentences on what was chosen.

    ``informed`` is the same labels with a prior on each item, from features that are known to
    predict them. The annotators are then measured against that prior too.
    """
    found, learns = blocks.total(summarize_labels), method in ("auto", "gaussian")
    fit = partial(
        fit_crowd,
        found=found,
        learns_bias=learns,
        learns_noise=learns,
        robust=method in ("auto", "median"),
        max_iter=max_iter,
        tol=tol,
    )

    def own_biases(run: Run[Crowd, Sums], labels: NumberBlocks) -> Run[Crowd, Sums]:
        # A team may have had items that are higher than features can tell, which is no bias. So
        # a prior measures biases only for want of anything else.
        if informed and found.overlaps < _OVERLAP_FOR_BIASES * run.statistics.moments[0]:
            return run
        crowd = solve_biases(run.parameters, labels) if informed else run.parameters
        if method == "auto":
            crowd = allow_for_selection(crowd, blocks)
        return replace(run, parameters=crowd)

    run = fit(informed or blocks)
    if learns and _has_copies(run, found):
        warn(
            "Some annotators give the very same numbers as each other, while the rest differ. They "
            "may be copies, so all annotators were given one noise. If they are, the intervals "
            "are too narrow: keep only one of each."
        )
        fit = partial(fit, learns_noise=False)
        run = fit(informed or blocks)
    run = own_biases(run, blocks)
    rule, blend = _blended(method, run.parameters, blocks)
    why, pairs = [], np.empty((3, 0))
    if learns and n_gold:
        pairs, _ = gold_pairs(rule.estimate, blocks, rule.crowd.unit)
        enough = max(_GOLD_TO_REFIT, _GOLD_SHARE_TO_REFIT * run.statistics.moments[0])
        if pairs.shape[1] >= (enough if found.overlaps else _GOLD_TO_REFIT):
            with_gold = partial(GoldAsPrior, pairs=pairs, unit=rule.crowd.unit)
            run = own_biases(fit(with_gold(informed or blocks)), with_gold(blocks))
            rule, blend = _blended(method, run.parameters, blocks)
        if method == "auto" and (better := _weighted_by_gold(rule, blocks)):
            rule, why = better, [_explain_gold_weights(better)]
        pairs, doubted = gold_pairs(rule.estimate, blocks, rule.crowd.unit)
        if doubted:
            warn(
                f"On {count(doubted, 'item')}, gold is far from what the labels and the other gold "
                "suggest. It stands there, but corrects no other item. See the review queue."
            )
    if method == "auto":
        why = why or [_explain_blend(blend)]
        if not pairs.shape[1]:
            rule = replace(rule, crowd=settle_level(rule.crowd, found.labels, run.statistics.dof))
    if pairs.shape[1]:
        correction = fit_correction(pairs, rule.crowd.unit, rule.crowd.total_variance)
        rule = replace(rule, correction=correction)
        why.append(_explain_gold(correction, pairs.shape[1]))
    if informed:
        blend = blend._replace(signal=np.inf)
    _warn_of_repeats(blocks)
    _warn_of_weakness(rule, run, found, blend, checked=pairs.shape[1] >= _GOLD_TO_REFIT)
    return rule, run, why


def _blended(method: str, crowd: Crowd, blocks: NumberBlocks) -> tuple[Rule, Blend]:
    blend = choose_blend(crowd, blocks)
    return Rule(method, crowd, {"auto": blend.weighting, "gaussian": 1.0}.get(method, 0.0)), blend


def _weighted_by_gold(rule: Rule, blocks: NumberBlocks) -> Rule | None:
    """The rule with the weights that gold gives, if those clearly bring the values nearer to it."""
    unit = rule.crowd.unit
    pairs, _ = gold_pairs(rule.estimate, blocks, unit)
    crowd = measured_by_gold(rule.crowd, gold_moments(rule.crowd, pairs, blocks), pairs.shape[1])
    if crowd is None:
        return None
    # A step must gain more than the choice of weights on this same gold does by luck.
    best, least = None, scatter(pairs, unit) * np.exp(-0.1 - 2 * np.sqrt(2 / pairs.shape[1]))
    for power in _POWERS_ON_GOLD:
        tried = Rule(rule.method, crowd, power)
        if (left := scatter(gold_pairs(tried.estimate, blocks, unit)[0], unit)) < least:
            best, least = tried, 0.9 * left
    return best


def _has_copies(run: Run[Crowd, Sums], found: LabelSummary) -> bool:
    """Whether two annotators have the very same labels, or the fit left two without any noise."""
    sums = run.statistics
    busy = (found.labels >= _FEWEST_TO_COPY) & ~run.parameters.constant & (found.marks != 0)
    if len(np.unique(found.marks[busy])) < np.count_nonzero(busy):
        return True
    checked = (sums.information >= 2) & ~run.parameters.constant
    variances = sums.squares[checked] / sums.dof[checked]
    return int(np.sum(variances < 1e-7 * variances.max(initial=0) - 1e-12)) >= 2


def _explain_blend(blend: Blend) -> str:
    return (
        f"A label's weight is its annotator's precision to the power {blend.weighting:.2f}, where "
        f"0 is equal weights. Full weights should save {percent(blend.gain)} of the error "
        f"variance. Held-out labels bear out {percent(blend.held_out)} of their effect, and "
        f"{percent(blend.narrowing)} of it only shifts or narrows the scale."
    )


def _explain_gold_weights(rule: Rule) -> str:
    return (
        "Gold shows errors that annotators share, so a label's weight is its annotator's precision "
        f"against gold, to the power {rule.weighting:.0f}."
    )


def _explain_gold(correction: Correction, n_gold: int) -> str:
    gold = f"Gold on {count(n_gold, 'item')}"
    if not (correction.shift or correction.stretch):
        return f"{gold} shows no bias or scale that all annotators share."
    if not correction.stretch:
        return f"{gold} moves every value by {figure(correction.shift)}."
    return (
        f"{gold} moves a value of {figure(correction.centre, 4)} by {figure(correction.shift)}, "
        f"and multiplies differences by {figure(1 + correction.stretch)}."
    )


class _Repeats(NamedTuple):
    n_labels: int


def _count_repeats(block: NumberBlock) -> _Repeats:
    return _Repeats(int(np.sum(~first_labels(block.annotator_codes, block.indptr))))


def _warn_of_repeats(blocks: NumberBlocks) -> None:
    repeats = blocks.total(_count_repeats).n_labels
    if repeats >= max(_FEWEST_REPEATS, _REPEATS_SHARE * blocks.n_labels):
        warn(
            f"{percent(repeats / blocks.n_labels)} of the labels are an annotator's repeats on an "
            "item, and each counts as an independent label. If annotators repeat their errors, "
            "they look too precise and the intervals are too narrow. Average each one's labels of "
            f"an item first, or use {option('repeats', 'last')}."
        )


def _warn_of_weakness(
    rule: Rule, run: Run[Crowd, Sums], found: LabelSummary, blend: Blend, *, checked: bool
) -> None:
    """Say where the labels cannot bear the intervals out. ``checked`` is by enough gold."""
    crowd, sums, gold = rule.crowd, run.statistics, f"gold ({option('gold')})"
    n_items, n_annotators = sums.moments[0], np.count_nonzero(found.labels * ~crowd.constant)
    if not run.converged:
        warn(f"The fit had not settled after {len(run.objectives)} rounds. Raise max_iter.")
    if checked:
        if 1 + rule.correction.stretch < 2 * rule.correction.stretch_error:
            warn("Gold does not rise with the labels. Check that both measure the same thing.")
    elif not found.overlaps or sums.dof[~crowd.constant].sum() < 0.5:
        warn(
            "Annotators never overlap: no item has usable labels from two of them, so their bias "
            "and noise cannot be measured, and the intervals are an assumption. Have some items "
            f"labelled by several annotators, or give {gold}."
        )
    elif not found.contested:
        warn(
            "Annotators never differ on an item, so the intervals have almost no width. Check that "
            "the labels are not copies of each other, or a default value."
        )
    elif blend.signal < _CLEAR_SIGNAL:
        warn(
            "The items differ no more than the annotators' noise could explain, so the labels may "
            "share nothing, or be too few to tell. Do not rank items by this consensus."
        )
    elif not rule.correction.error:
        level = crowd.bias_spread / n_annotators
        if level > 4 * crowd.typical_variance * n_items / found.labels.sum():
            warn(
                "Annotators differ in level far more than in noise. Values and intervals are on "
                "the scale of their average, which may itself be out by "
                f"{Z_95 * np.sqrt(level) * crowd.unit:.3g}. Only {gold} can fix the level."
            )
