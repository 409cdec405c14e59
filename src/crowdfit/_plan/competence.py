"""Annotators' competence, from how far they agree with others beyond what their habits explain.

Suppose that annotator ``r`` knows the class with chance ``c[r]``, and otherwise guesses in a way of
their own. Let ``u`` be a label as a one-hot vector, less its annotator's mix of labels. For two
annotators on one item

    E[u_r . u_s] = c[r] * c[s] * (1 - sum_k share[k]^2)

and each ``c[r]`` is fitted to that by shrunk least squares. A model's own matrices will not do
while items have few labels: a lone label confirms itself, and those who favour the same class look
right together. A plan that believed them would buy more of the same.
"""

import numpy as np
from scipy import sparse

from crowdfit._annotators.confusion import shrink
from crowdfit._annotators.weighted_vote import know_or_guess
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.remote import sample_rows
from crowdfit._labels.annotations import Annotations

_MOST_CELLS = 2**19  # of (label, class)
_ROUNDS = 12
_ASSUMED, _LEAST, _MOST = 0.6, 0.02, 0.97
# The priors, on a mix in labels, and on a competence in the weight of about five checked labels.
_MIX_LABELS, _PRIOR_WEIGHT = 5.0, 1.25
# Guesses follow the classes' shares by at least this much.
_EVEN_GUESSES = 0.1


def confusion_by_agreement(
    y: Annotations, gold: Array, copies: sparse.csr_array | None
) -> tuple[Array, Array]:
    """Each annotator's matrix and last a newcomer's, and the classes' shares.

    ``gold`` has each item's class or -1. Agreement between near-copies does not count.
    """
    n_annotators = len(y.annotators)
    blocs = np.arange(n_annotators)
    if copies is not None:
        blocs = sparse.csgraph.connected_components(
            copies[:n_annotators, :n_annotators], directed=False
        )[1]
    rows = sample_rows(y, _MOST_CELLS // len(y.classes))
    competence = _competence(y if isinstance(rows, slice) else y[rows], gold[rows], blocs)
    given = np.vstack([_given(y, np.ones(y.n_labels)), np.zeros(len(y.classes))])
    shares, unsure = normalize(competence**2 @ given + 1), 1 - competence[:, None]
    guessed = _mixes(given) - competence[:, None] * shares
    guesses = normalize(np.maximum(guessed, _EVEN_GUESSES * unsure * shares))
    return know_or_guess(competence, guesses), shares


def _competence(y: Annotations, gold: Array, blocs: Array) -> Array:
    """Each annotator's, and last the crowd's."""
    items, who, one_hot = y.item_codes, y.annotator_codes, np.eye(len(y.classes))
    # A source is a bloc of near-copies, or one annotator with their repeats, on one item.
    keys, source, sizes = np.unique(items * len(blocs) + blocs[who], False, True, True)
    by_item, by_source = _adder(items, len(y)), _adder(source, len(keys))
    known = gold >= 0
    checked = ((np.bincount(keys // len(blocs), minlength=len(y)) > 1) | known)[items]
    given = _given(y, checked)
    centred = one_hot[y.label_codes] - _mixes(given)[who]
    # Gold is one more annotator, who always knows.
    gold_counts = np.bincount(gold[known], minlength=len(one_hot))
    gold_shares = normalize(gold_counts + _MIX_LABELS * normalize(given.sum(axis=0) + 1))
    truth = known[:, None] * (one_hot[gold] - gold_shares)
    competence, crowd = np.full(len(blocs), _ASSUMED), _ASSUMED
    for _ in range(_ROUNDS):
        weights = competence[who] / sizes[source]
        weighed, squares = centred * weights[:, None], weights * competence[who]
        others = (by_item @ weighed + truth)[items] - (by_source @ weighed)[source]
        expected = (by_item @ squares + known)[items] - (by_source @ squares)[source]
        shares = normalize(competence**2 @ given + 1)
        agreed = np.einsum("jk,jk->j", centred, others) / (1 - shares @ shares)
        # An item is one trial, however many others labelled it.
        agreed, expected = (
            np.bincount(who, x / (1 + expected), len(blocs)) for x in (agreed, expected)
        )
        # Half steps, since two annotators' estimates would otherwise overshoot in turn.
        pooled = shrink(agreed.sum(), expected.sum(), _ASSUMED, _PRIOR_WEIGHT)
        crowd = float(crowd + np.clip(pooled, _LEAST, _MOST)) / 2
        fitted = np.clip(shrink(agreed, expected, crowd, _PRIOR_WEIGHT), _LEAST, _MOST)
        competence = (competence + fitted) / 2
    return np.append(competence, crowd)


def _given(y: Annotations, weights: Array) -> Array:
    """(annotator, given label) counts."""
    n_annotators, n_classes = len(y.annotators), len(y.classes)
    cells = y.annotator_codes.astype(np.intp) * n_classes + y.label_codes
    return np.bincount(cells, weights, n_annotators * n_classes).reshape(-1, n_classes)


def _mixes(given: Array) -> Array:
    return normalize(given + _MIX_LABELS * normalize(given.sum(axis=0) + 1))


def _adder(groups: Array, n_groups: int) -> sparse.csc_array:
    """The matrix that sums rows by group."""
    parts = (np.ones(len(groups)), groups, np.arange(len(groups) + 1))
    return sparse.csc_array(parts, (n_groups, len(groups)))
