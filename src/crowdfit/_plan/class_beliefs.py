"""What a fitted model of classes believes of a pool's items and annotators."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from crowdfit._columns.ids import match_ids
from crowdfit._copies.search import NearCopy, near_copies
from crowdfit._core.arrays import Array, safe_log
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.counts import class_posterior
from crowdfit._em.scoring import confusion_channel
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence, in_classes, recode_annotators
from crowdfit._plan.classes import ClassGains
from crowdfit._plan.competence import confusion_by_agreement
from crowdfit._plan.fitted import (
    belief_of,
    described_only,
    features_of,
    ids_restart,
    is_fitted_to,
    local_factors,
    model_rows,
    settled_items,
    without_consensus,
)
from crowdfit._plan.gains import who_labelled
from crowdfit._plan.pool import Pool, incidence
from crowdfit._store.estimator import Tags, fit_summary, fitted_kind, tags_of

# Skill is accuracy from 0 at chance to 1. This much is added to both sides of a ratio of skills.
_LEAST_SKILL = 0.05
# The model's matrix has half the say from this many labels a class, on items with two other labels.
_LABELS_A_CLASS = 20
# Even a unanimous crowd can be wrong.
_UNIFORM_SHARE = 0.03


def class_gains(model: Any, given: Annotations, pool: Pool) -> ClassGains:
    """The ``plan`` part of classes and grades."""
    y, tags = in_classes(given, model.classes_, fitted_kind(model)), tags_of(model) or Tags()
    belief = belief_of(model, y, pool)
    if tags.discounts_copies:
        found, positions = model.near_copies_, match_ids(model.annotators_, pool.annotators)
    else:
        found, positions = near_copies(y, belief), np.arange(len(y.annotators))
    copies, settled = copy_matrix(found, positions, pool.shape[1]), settled_items(model, y, pool)

    confusion = np.concatenate([model.confusion_, model.newcomer_confusion_[None]])
    rows, local = model_rows(model, pool), None
    if not (tags.uses_features or _knows_more(model, y, tags)):
        gold = np.where(settled[: len(y)], belief.argmax(axis=1), -1)
        own, shares = confusion_by_agreement(y, gold, copies)
        if not tags.calibrated:
            # A vote is certain of a lone label, and most models are surer than they should be.
            belief = (belief + _posterior(y, own, shares)) / 2
        confusion = _blend(y, own, confusion[np.append(rows[: len(y.annotators)], -1)])
        rows = np.minimum(np.arange(pool.shape[1]), len(y.annotators))
    # An item without a label has no consensus, however common one class is.
    proba = np.full((len(pool.items), len(y.classes)), 1 / len(y.classes))
    labelled = np.flatnonzero(has_evidence(y))
    proba[labelled] = belief[labelled]
    if tags.uses_features:
        if len(unlabelled := described_only(pool, labelled)):
            proba[unlabelled] = model.predict_proba(features_of(pool, unlabelled))
        n_known, factors = len(model.annotators_), partial(_reliability_factors, model)
        local = local_factors(pool, 1 - proba.max(axis=1), rows, n_known, factors)
    gains = ClassGains(proba, confusion, rows, who_labelled(y, pool.shape), settled, copies, local)
    # No answer at all has a Brier score of 1.
    gains.first_gain = (1 - gains.doubt) * without_consensus(pool, labelled, tags.uses_features)
    return gains


def copy_matrix(found: list[NearCopy], positions: Array, size: int) -> sparse.csr_array | None:
    """Marks the near-copies, each at its entry of ``positions`` unless that is -1."""
    pairs = positions[np.array([copy[:2] for copy in found], dtype=np.intp).reshape(-1, 2)]
    pairs = pairs[pairs.min(axis=1) >= 0]
    return incidence(pairs.ravel(), pairs[:, ::-1].ravel(), (size, size)) if len(pairs) else None


def _knows_more(model: Any, y: Annotations, tags: Tags) -> bool:
    """Whether the model has met the annotators mostly on other items than those of ``y``."""
    if tags.updates and fit_summary(model)["auto"]["batches"] > 1:
        return True
    if is_fitted_to(model, y):
        return False
    return ids_restart(model, y) or bool(np.mean(match_ids(model.items_, y.items) < 0) > 0.5)


def _blend(y: Annotations, own: Array, fitted: Array) -> Array:
    """Only the model's matrices say who confuses what, and they count once they can be checked."""
    sizes = y.labels_per_item()
    checked = np.bincount(y.annotator_codes, np.repeat(sizes > 2, sizes), len(own))
    share = checked / (checked + _LABELS_A_CLASS * len(y.classes))
    return own + share[:, None, None] * (fitted - own)


def _posterior(y: Annotations, confusion: Array, shares: Array) -> Array:
    channel = confusion_channel(safe_log(shares), confusion[:-1], confusion[-1])
    proba = LocalBlocks(recode_annotators(y, y.annotators)).rows(partial(class_posterior, channel))
    return (1 - _UNIFORM_SHARE) * proba + _UNIFORM_SHARE / len(shares)


def _reliability_factors(model: Any, features: Any) -> Array:
    """From the part of ``predict_reliability`` that the classes and matrices do not explain."""
    usual = model.predict_proba(features) @ np.einsum("rkk->kr", model.confusion_)
    excess, chance = model.predict_reliability(features) - usual, 1 / len(model.classes_)
    # Methods differ in the level of their reliability, so only its variation is taken.
    local = usual + excess - excess.mean(axis=0)
    skills = [np.clip((each - chance) / (1 - chance), 0, 1) for each in (local, usual)]
    return ((skills[0] + _LEAST_SKILL) / (skills[1] + _LEAST_SKILL)) ** 2
