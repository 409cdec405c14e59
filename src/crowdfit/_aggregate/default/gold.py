"""Tunes the blend on gold items, each predicted by a fit that has not seen its gold."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import chdtrc, log_softmax, softmax

from crowdfit._aggregate.default.calibration import Calibration
from crowdfit._copies.pairs import sample_rows, take
from crowdfit._copies.weighted_em import Fit, MemberSteps
from crowdfit._copies.weights import Discounted
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._labels.annotations import Annotations

_FOLDS = 5
_SAMPLE_LABELS = 100_000
_MOST_GOLD = 5_000
_SHARES = np.linspace(0.025, 0.975, 20)
# The priors' widths: gold items' worth for the share, standard deviations for the others.
_SHARE_PRIOR_ITEMS, _SHARPNESS_SPREAD, _SHIFT_SPREAD = 8.0, 0.25, 0.5
_LEAST_SHARPNESS = 0.02
_UNTYPICAL_BELOW = 0.02


class GoldTrials(NamedTuple):
    """Held-out predictions of gold items."""

    posteriors: Array  # (item, member, class)
    votes: Array
    gold: Array
    typical: Array  # marks the items whose batch's gold had the batch's mix of classes

    def joined(self, later: "GoldTrials") -> "GoldTrials":
        """Both sets of trials, less the oldest if there are too many."""
        return GoldTrials(
            *(np.concatenate(two)[-_MOST_GOLD:] for two in zip(self, later, strict=True))
        )


def try_gold(
    y: Annotations, fits: Sequence[Fit], redundancy: sparse.csr_array, typical: bool
) -> GoldTrials | None:
    """Predict the gold items, a fifth at a time, with their counts taken out of the fits."""
    if y.gold_codes is None or not len(rows := _labelled_gold(y)):
        return None
    # Dealt in order of difficulty: a shuffle of positions would depend on how the ids sort.
    rows = rows[np.argsort(_chance_of_error(y[rows], fits[0], redundancy))]
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_GOLD)).round().astype(int)]
    folds = [rows[start::_FOLDS] for start in range(min(_FOLDS, len(rows)))]
    rows = np.concatenate(folds)
    parts = [_held_out(y[fold], fits, redundancy) for fold in folds]
    posteriors, votes = (np.concatenate(part) for part in zip(*parts, strict=True))
    return GoldTrials(posteriors, votes, y.gold_codes[rows], np.full(len(rows), typical))


def _chance_of_error(gold: Annotations, fit: Fit, redundancy: sparse.csr_array) -> Array:
    """The probability that the votes alone give to classes other than each item's gold."""
    blind = Discounted(gold.with_gold(None), redundancy)
    proba = blind.blocks.rows(fit.proba(blind))
    proba[np.arange(len(gold)), gold.gold_codes] = 0
    return proba.sum(axis=1)


def _held_out(
    fold: Annotations, fits: Sequence[Fit], redundancy: sparse.csr_array
) -> tuple[Array, Array]:
    known, blind = Discounted(fold, redundancy), Discounted(fold.with_gold(None), redundancy)
    posteriors = []
    for member, counts, *_ in fits:
        own = known.blocks.total(
            partial(MemberSteps(member, known).e_step, member.estimate(counts))
        )
        rest = counts._make(np.maximum(a - b, 0) for a, b in zip(counts, own, strict=True))
        posteriors.append(blind.blocks.rows(Fit(member, rest).proba(blind)))
    return np.stack(posteriors, axis=1), blind.blocks.rows(blind.votes)


def _labelled_gold(y: Annotations) -> Array:
    if y.gold_codes is None:
        return np.empty(0, dtype=int)
    return np.flatnonzero((y.gold_codes >= 0) & (y.labels_per_item() > 0))


def untypical_gold(y: Annotations) -> Array:
    """The gold items by class if their mix of labels differs from all items'; otherwise zeros.

    Gold that was picked by class says nothing about how common the classes are. The test is
    chi-squared.
    """
    n_classes = len(y.classes)
    if y.gold_codes is None or not len(rows := _labelled_gold(y)):
        return np.zeros(n_classes)
    sample = take(y, sample_rows(y, _SAMPLE_LABELS)).vote_counts()
    overall = normalize(normalize(sample[sample.any(axis=1)]).sum(axis=0) + 1 / n_classes)
    gold = y[rows]
    shares = normalize(take(gold, sample_rows(gold, _SAMPLE_LABELS)).vote_counts())
    # A vote share varies less than a single draw, by about this factor.
    spread = shares.var(axis=0).sum() / np.sum(overall * (1 - overall)) + 1 / len(shares)
    statistic = len(shares) * np.sum((shares.mean(axis=0) - overall) ** 2 / overall) / spread
    untypical = chdtrc(n_classes - 1, statistic) < _UNTYPICAL_BELOW
    return np.bincount(y.gold_codes[rows], minlength=n_classes) * float(untypical)


def tune(default: Calibration, trials: GoldTrials) -> Calibration:
    """Move from ``default`` as far as the gold justifies."""
    posteriors = list(trials.posteriors.transpose(1, 0, 2))
    if len(posteriors) > 1:
        default = default._replace(competence_share=_fit_share(default, posteriors, trials))
    logs = safe_log(default.apply(posteriors, trials.votes))
    n_classes = logs.shape[1]
    shift_bound = None if trials.typical.all() else 0
    bounds = [(_LEAST_SHARPNESS, None)] + [(shift_bound, shift_bound)] * n_classes
    start = np.append(1.0, np.zeros(n_classes))
    best = minimize(penalised_loss, start, (logs, trials.gold), "L-BFGS-B", True, bounds=bounds).x
    return default._replace(sharpness=float(best[0]), class_shift=best[1:])


def _fit_share(default: Calibration, posteriors: Sequence[Array], trials: GoldTrials) -> float:
    """The posterior mean of the competence share, under a Beta prior around the default."""
    first, second = (
        default.soften(posterior, trials.votes)[np.arange(len(trials.gold)), trials.gold]
        for posterior in posteriors
    )
    log_weights = safe_log(first + _SHARES[:, None] * (second - first)).sum(axis=1)
    log_weights += _SHARE_PRIOR_ITEMS * default.competence_share * np.log(_SHARES)
    log_weights += _SHARE_PRIOR_ITEMS * (1 - default.competence_share) * np.log1p(-_SHARES)
    return float(softmax(log_weights) @ _SHARES)


def penalised_loss(settings: Array, logs: Array, gold: Array) -> tuple[float, Array]:
    """The negative log posterior of (sharpness, class shifts...), and its gradient."""
    sharpness, shift = settings[0], settings[1:]
    log_proba, rows = log_softmax(sharpness * logs + shift, axis=1), np.arange(len(gold))
    residuals = np.exp(log_proba)
    residuals[rows, gold] -= 1
    offsets = np.append(sharpness - 1, shift)
    pull = offsets / np.append(_SHARPNESS_SPREAD, np.full(len(shift), _SHIFT_SPREAD)) ** 2
    gradient = np.append(np.sum(residuals * logs), residuals.sum(axis=0)) + pull
    return float(pull @ offsets / 2 - log_proba[rows, gold].sum()), gradient
