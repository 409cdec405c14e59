"""The joint posterior of all biases, given the variances.

Rounds of EM treat each bias as if the others were known. That is slow, and too sure, where teams
of annotators share few items with each other. One linear solve mends both.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._annotators.gaussian import Crowd, weigh
from crowdfit._annotators.gaussian_steps import bias_spread, typicality
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.number_blocks import NumberBlock, NumberBlocks

# The solve takes the cube of this.
MOST_ANNOTATORS = 1000
_DENSE_FROM = 0.05
_ROUNDS = 50


class _Links(NamedTuple):
    shared: Array  # (annotator, annotator) the weight with which they meet on items
    weights: Array  # (annotator,)
    residuals: Array  # (annotator,) weighted


def solve_biases(crowd: Crowd, blocks: NumberBlocks) -> Crowd:
    """The crowd with the biases, their spread and their uncertainty of the joint posterior."""
    if blocks.n_annotators > MOST_ANNOTATORS:
        return crowd
    shared, weights, residuals = blocks.total(partial(_links, crowd))
    information = np.diag(weights) - shared
    evidence = residuals + information @ crowd.bias
    checked = np.diag(information) / crowd.precision
    typical = typicality(crowd, checked)
    stretch = typical**-0.5
    strengths, axes = np.linalg.eigh(stretch[:, None] * information * stretch)
    seen = strengths > 1e-12 * weights.max()
    strengths, evidence = strengths * seen, axes.T @ (stretch * evidence) * seen
    spread = crowd.bias_spread
    for _ in range(_ROUNDS):
        variances = 1 / (strengths + 1 / spread)
        squares = np.sum((variances * evidence) ** 2)
        spread = bias_spread(squares, strengths @ variances, crowd, checked)
    axes *= stretch[:, None]
    # The consensus is on the scale of this crowd's average, which takes out the level they share.
    centred = axes - typical @ axes / typical.sum()
    covariance = (centred * variances) @ centred.T
    np.fill_diagonal(shared, 0)
    return replace(
        crowd,
        bias=np.where(crowd.constant, crowd.bias, axes @ (variances * evidence)),
        bias_spread=spread,
        bias_variance=np.minimum(np.diag(covariance), spread),
        bias_covariance=np.sum(shared * covariance, axis=1) / np.maximum(shared.sum(axis=1), TINY),
    )


def _links(crowd: Crowd, block: NumberBlock) -> _Links:
    weighed = weigh(crowd, block)
    entries = weighed.weights / np.sqrt(weighed.precision)[block.items]
    shape = (block.n_items, block.n_annotators)
    table = sparse.csr_array((entries, block.annotator_codes, block.indptr), shape=shape)
    if len(entries) >= _DENSE_FROM * np.prod(shape):
        dense = table.toarray()
        shared = dense.T @ dense
    else:
        shared = (table.T @ table).toarray()
    residuals = block.by_annotator(weighed.weights * weighed.residuals)
    return _Links(shared, block.by_annotator(weighed.weights), residuals)
