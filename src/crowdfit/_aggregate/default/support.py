"""Measures how much of the fitted skill is borne out by labels that the fit has not counted.

EM finds a pattern in any labels, random ones too. Let ``ratio[j, k]`` be how many times likelier
label ``j`` makes class ``k``, by a fit without that label's item. If only a share ``s`` of this is
real, an item's labels are

    sum_k prior[k] * product_j (1 - s + s * ratio[j, k])

times as likely as if they were unrelated to it. The *support* is the posterior mean of ``s``. A
lone vote scores 1 at every ``s``, so the way in which items were chosen for more labels is no
matter.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._copies.weighted_em import Fit
from crowdfit._copies.weights import WeightedLabels, item_weights
from crowdfit._core.arrays import TINY, Array, safe_log
from crowdfit._em.blocks import Block
from crowdfit._em.posterior import posterior, rule_out, softmax
from crowdfit._em.remote import AnyPlace, sample
from crowdfit._labels.annotations import Annotations

SHARES = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1])
# Most crowds are as the fit says, and some know nothing.
_PRIOR = np.array([0.24, *[0.02] * 6, 0.64])
# The chance that a new batch is unlike the earlier ones.
_CHANGE = 0.1
_MOST_CELLS = 2**21  # of (label, class)
_PRIME = 2**31 - 1


def weigh_support(
    given: AnyPlace,
    labels: WeightedLabels,
    refit: Callable[[WeightedLabels], Fit],
    past: Array | None,
    tuning: Tuning,
) -> Array:
    """The posterior over ``SHARES``, given the earlier batches' and a sample of this one."""
    log_weights = np.log(_PRIOR if past is None else (1 - _CHANGE) * past + _CHANGE * _PRIOR)
    y = sample(given, min(tuning.support_labels, _MOST_CELLS // len(given.classes)))
    # Sorted by their labels before they are shuffled, so that no id or order matters.
    order = np.random.default_rng(0).permutation(np.argsort(_fingerprints(y), kind="stable"))
    halves = [
        WeightedLabels(y[np.sort(order[start::2])], labels.redundancy, tuning) for start in (0, 1)
    ]
    for fitted, held_out in (halves, halves[::-1]):
        if fitted.n_labels and held_out.n_labels:
            log_weights += sum(held_out.local.map(partial(_evidence, refit(fitted))))
    return softmax(log_weights[None])[0]


def _fingerprints(y: Annotations) -> Array:
    """A number for each item that follows from the labels and gold, however they are named.

    Each label's mark is hashed in turn with the sums of the marks of its annotator, class and item
    (colour refinement). The sums are of whole numbers, so their order cannot change them.
    """
    items, n_classes = y.item_codes, len(y.classes)
    gold = np.full(len(items), -1) if y.gold_codes is None else y.gold_codes[items]
    marks = np.ones(len(items), dtype=np.int64)
    for _ in range(3):
        for codes in (y.annotator_codes, y.label_codes, items):
            marks = _hashed(marks, np.bincount(codes, marks)[codes])
        # The extra last sum is 0, for the items without gold.
        marks = _hashed(marks, np.bincount(y.label_codes, marks, n_classes + 1)[gold])
    return np.bincount(items, marks, len(y))


def _hashed(marks: Array, sums: Array) -> Array:
    return ((48_271 * marks + sums.astype(np.int64)) % _PRIME) ** 2 % _PRIME


def _evidence(fit: Fit, block: Block) -> Array:
    """The log-likelihood ratio of the block's labels at each of ``SHARES``."""
    n_labels = len(block.label_codes)
    # Each label as an item of its own, and then an item with none, whose posterior is the prior.
    indptr = np.append(np.arange(n_labels + 1), n_labels)
    apart = fit.block_proba()(replace(block, indptr=indptr, weights=None, gold_codes=None))
    prior = np.maximum(apart[-1], TINY)
    excess = np.ascontiguousarray(apart[:-1]) / prior - 1
    weights = np.ones(n_labels) if block.weights is None else block.weights
    by_item = sparse.csr_array((weights, np.arange(n_labels), block.indptr))
    start = rule_out(np.log(prior)[None], block.gold_codes)
    fits = [posterior(start + by_item @ safe_log(1 + share * excess))[1] for share in SHARES]
    return np.stack(fits) @ item_weights(block)
