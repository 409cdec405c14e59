"""Fits the Gaussian annotator model, from a start that no single label can spoil."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._annotators.bias_posterior import solve_biases
from crowdfit._annotators.gaussian import Crowd
from crowdfit._annotators.gaussian_steps import GaussianSteps, Sums
from crowdfit._core.arrays import Array
from crowdfit._em.driver import Run, run_em
from crowdfit._em.number_blocks import NumberBlock, NumberBlocks

_FEWEST_TO_BE_CONSTANT = 10
# A constant annotator's standard deviation is under this share of the crowd's.
_CONSTANT_SPREAD = 0.1
_ITEMS_TO_SHOW_A_STEP = 1000


class LabelSummary(NamedTuple):
    """What the labels show before any fit."""

    labels: Array  # (annotator,)
    totals: Array  # (annotator,) of their labels
    marks: Array  # (annotator,) a checksum of their labels on contested items
    overlaps: int  # the items with labels from two annotators or more
    contested: int  # the items whose labels differ
    log_ranges: float  # summed over those, each range scaled to a standard deviation
    steps: list[float]  # for each block whose labels differ, the least difference that was seen


class _Spread(NamedTuple):
    deviations: Array  # (annotator,) absolute, from their own mean


def summarize_labels(block: NumberBlock) -> LabelSummary:
    """The block's part of the summary."""
    low, high = block.extremes(block.values)
    first, last = block.extremes(block.annotator_codes)
    contested = high > low
    # The range of n Gaussian draws is near 1.7 (log n)^(2/3) standard deviations.
    ranges = np.log((high - low)[contested] / 1.7) - np.log(np.log(block.sizes[contested])) * 2 / 3
    counts = int(np.sum(last > first)), int(contested.sum())
    # Any number that varies from item to item would do.
    salt = np.frexp(block.by_item(block.values * np.sqrt(block.annotators + 2.0)))[0] * contested
    totals, marks = map(block.by_annotator, (block.values, block.values * salt[block.items]))
    seen = np.unique([ends[block.sizes > 0][:_ITEMS_TO_SHOW_A_STEP] for ends in (low, high)])
    steps = np.sort(np.diff(seen))[:1].tolist()
    return LabelSummary(block.by_annotator(), totals, marks, *counts, ranges.sum(), steps)


def fit_crowd(
    blocks: NumberBlocks,
    found: LabelSummary,
    *,
    learns_bias: bool = True,
    learns_noise: bool = True,
    robust: bool = True,
    max_iter: int = 200,
    tol: float = 1e-5,
) -> Run[Crowd, Sums]:
    """Estimate every annotator's bias and variance.

    Parameters
    ----------
    blocks : NumberBlocks
        Their items may have a prior, such as a regressor's prediction and its error variance.
    found : LabelSummary
        ``blocks.total(summarize_labels)``.
    learns_bias, learns_noise : bool, default=True
        If False, annotators have no bias, or share one variance.
    robust : bool, default=True
        Whether outliers, and annotators who always give the same number, lose their weight.
    max_iter, tol
        As for ``run_em``.

    Returns
    -------
    Run
        Its ``parameters`` are the ``Crowd``.
    """
    start = _start(blocks, found, finds_constant=robust and learns_bias)
    steps = GaussianSteps(found.labels, learns_bias, learns_noise)
    if not learns_bias:
        start = replace(start, bias_spread=0.0, bias_variance=np.zeros(blocks.n_annotators))
    first = blocks.total(partial(steps.e_step, replace(start, robust=robust)))
    run = run_em(steps, blocks, [first], max_iter=max_iter, tol=tol)
    return replace(run, parameters=solve_biases(run.parameters, blocks)) if learns_bias else run


def _start(blocks: NumberBlocks, found: LabelSummary, *, finds_constant: bool) -> Crowd:
    means = found.totals / np.maximum(found.labels, 1)
    spreads = blocks.total(partial(_spread, means)).deviations / np.maximum(found.labels, 1)
    # Rounding leaves a trace of spread in a constant such as 0.1.
    spreads[spreads < 1e-12 * np.abs(means)] = 0
    # A typo raises its annotator's spread, so of two in the middle the lower is the safer.
    usual = float(np.quantile(spreads[spreads > 0], 0.5, method="lower")) if spreads.any() else 0.0
    mean = float(np.median(means[(found.labels > 0) & (spreads <= 2 * usual)]))
    total = usual or float(np.ptp(means[found.labels > 0])) or abs(mean) or 1.0
    # A geometric mean, which one wild number hardly moves.
    unit = float(np.exp(found.log_ranges / found.contested)) if found.contested else total
    constant = (found.labels >= _FEWEST_TO_BE_CONSTANT) & finds_constant
    constant &= spreads < _CONSTANT_SPREAD * min(usual, unit)
    zeros, ones = np.zeros(len(means)), np.ones(len(means))
    variance = min(max(1.25 * total / unit, 1), 1e30) ** 2
    mean = float(np.clip(mean / unit, -1e60, 1e60))
    crowd = Crowd(unit, zeros, ones, constant, ones, zeros, ones)
    unanimous = max(1 - found.contested / max(found.overlaps, 1), 0)
    step = min(min(found.steps, default=0.0) / unit, 1e30)
    return replace(crowd, mean=mean, total_variance=variance, unanimous=unanimous, step=step)


def _spread(means: Array, block: NumberBlock) -> _Spread:
    return _Spread(block.by_annotator(np.abs(block.values - means[block.annotators])))
