"""Tunes the blend on gold items, each predicted by a fit that has not seen its gold."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from crowdfit._aggregate.corrections import labelled_gold
from crowdfit._aggregate.default.blend import Blend
from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._annotators.calibration import Calibration, fit_calibration
from crowdfit._annotators.shrunk import VoteSummary
from crowdfit._copies.weighted_em import Fit, WeightedSteps
from crowdfit._copies.weights import WeightedLabels, effective_votes, lone_votes
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._em.posterior import rule_out, softmax
from crowdfit._em.remote import AnyPlace, sample
from crowdfit._labels.annotations import Annotations

_FOLDS = 5
_SAMPLE_LABELS = 100_000
_MOST_GOLD = 5_000
_SHARES = np.linspace(0.025, 0.975, 20)
_LEAST_SHARPNESS = 0.02
_UNTYPICAL_BELOW = 0.02
_LIKELIER_BELOW = 0.001


class HeldOutGold(NamedTuple):
    """Held-out predictions of gold items."""

    posteriors: Array  # (item, model, class)
    votes: Array
    gold: Array
    typical: Array  # marks the items whose batch's gold had the batch's mix of classes
    lone_votes: Array  # the class of each item's lone vote, or -1

    def proba(self, blend: Blend, tuning: Tuning) -> Array:
        """Their consensus under ``blend``."""
        return blend.apply(list(self.posteriors.swapaxes(0, 1)), self.votes, tuning)

    def joined(self, later: "HeldOutGold") -> "HeldOutGold":
        """Both sets of predictions, less the oldest if there are too many."""
        return HeldOutGold(
            *(np.concatenate(two)[-_MOST_GOLD:] for two in zip(self, later, strict=True))
        )


def hold_out_gold(
    given: AnyPlace, fits: Sequence[Fit], redundancy: sparse.csr_array, typical: bool
) -> HeldOutGold | None:
    """Predict the gold items, a fifth at a time, with their counts taken out of the fits."""
    if (y := labelled_gold(given)) is None or y.gold_codes is None:
        return None
    # Dealt in order of difficulty: a shuffle of positions would depend on how the ids sort.
    rows = np.argsort(_chance_of_error(y, fits[0], redundancy))
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_GOLD)).round().astype(int)]
    folds = [rows[start::_FOLDS] for start in range(min(_FOLDS, len(rows)))]
    rows = np.concatenate(folds)
    parts = [_held_out(y[fold], fits, redundancy) for fold in folds]
    posteriors, votes, lone = (np.concatenate(part) for part in zip(*parts, strict=True))
    return HeldOutGold(posteriors, votes, y.gold_codes[rows], np.full(len(rows), typical), lone)


def _chance_of_error(gold: Annotations, fit: Fit, redundancy: sparse.csr_array) -> Array:
    """The probability that the votes alone give to classes other than each item's gold."""
    blind = WeightedLabels(gold.with_gold(None), redundancy)
    proba = fit.proba(blind)
    proba[np.arange(len(gold)), gold.gold_codes] = 0
    return proba.sum(axis=1)


def _held_out(
    fold: Annotations, fits: Sequence[Fit], redundancy: sparse.csr_array
) -> tuple[Array, Array, Array]:
    known = WeightedLabels(fold, redundancy)
    blind = WeightedLabels(fold.with_gold(None), redundancy)
    posteriors = []
    for model, counts, *_ in fits:
        own = known.total(partial(WeightedSteps(model, known).e_step, model.estimate(counts)))
        rest = counts._make(np.maximum(a - b, 0) for a, b in zip(counts, own, strict=True))
        posteriors.append(Fit(model, rest).proba(blind))
    return np.stack(posteriors, axis=1), blind.rows(effective_votes), blind.rows(lone_votes)


def untypical_gold(y: AnyPlace) -> Array:
    """The gold items by class if their mix of labels differs from all items'; otherwise zeros.

    Gold that was picked by class says nothing about how common the classes are. The test is
    chi-squared.
    """
    n_classes = len(y.classes)
    if (known := labelled_gold(y)) is None or known.gold_codes is None:
        return np.zeros(n_classes)
    votes = sample(y, _SAMPLE_LABELS).vote_counts()
    overall = normalize(normalize(votes[votes.any(axis=1)]).sum(axis=0) + 1 / n_classes)
    shares = normalize(sample(known, _SAMPLE_LABELS).vote_counts())
    # A vote share varies less than a single draw, by about this factor.
    spread = shares.var(axis=0).sum() / np.sum(overall * (1 - overall)) + 1 / len(shares)
    statistic = len(shares) * np.sum((shares.mean(axis=0) - overall) ** 2 / overall) / spread
    untypical = scipy.special.chdtrc(n_classes - 1, statistic) < _UNTYPICAL_BELOW
    return np.bincount(known.gold_codes, minlength=n_classes) * float(untypical)


def tune(blend: Blend, held_out: HeldOutGold, tuning: Tuning) -> Blend:
    """Move from ``blend`` as far as the gold justifies.

    The sharpness changes no label, and is always tuned. The models' weights and the balance of the
    classes do, and are tuned only if the gold is then clearly predicted better.
    """
    sharpened = _calibrate(blend, held_out, tuning, shift=False)
    if held_out.posteriors.shape[1] > 1:
        blend = blend._replace(competence_share=_fit_share(blend, held_out, tuning))
    tuned = _calibrate(blend, held_out, tuning, shift=bool(held_out.typical.all()))
    before, after = (held_out.proba(one, tuning) for one in (sharpened, tuned))
    gold, rows = held_out.gold, np.arange(len(before))
    more_right = _more_right(after.argmax(axis=1), before.argmax(axis=1), gold, tuning)
    log_ratio = np.sum(safe_log(after[rows, gold]) - safe_log(before[rows, gold]))
    likelier = scipy.special.chdtrc(before.shape[1], 2 * max(log_ratio, 0)) < _LIKELIER_BELOW
    return tuned if more_right or likelier else sharpened


def keeps_lone_votes(
    blend: Blend, held_out: HeldOutGold | None, votes: VoteSummary, ordinal: bool, tuning: Tuning
) -> bool:
    """Whether second opinions are too few to overturn lone votes, and gold shows no clear gain.

    They are too few where gold checks more lone votes than they do, and for grades where most
    items lack one: the ordinal model then draws lone votes towards the middle of the scale.
    """
    drawn_in = ordinal and votes.mostly_lone
    if held_out is None:
        return drawn_in
    lone = held_out.lone_votes >= 0
    if not drawn_in and lone.sum() <= votes.compared_items:
        return False
    chosen = held_out.proba(blend, tuning).argmax(axis=1)
    return not _more_right(chosen[lone], held_out.lone_votes[lone], held_out.gold[lone], tuning)


def _more_right(new: Array, old: Array, gold: Array, tuning: Tuning) -> bool:
    """A sign test of two sets of labels."""
    gains = (new == gold).astype(int) - (old == gold)
    return bool(gains.sum() > tuning.gold_standard_errors * np.sqrt(max(gains @ gains, 1)))


def _calibrate(blend: Blend, held_out: HeldOutGold, tuning: Tuning, *, shift: bool) -> Blend:
    logs = safe_log(held_out.proba(blend, tuning))
    best = fit_calibration(
        logs[None],
        rule_out(np.zeros_like(logs), held_out.gold),
        Calibration(np.ones(1), np.zeros(logs.shape[1])),
        weight_precision=tuning.sharpness_spread**-2,
        offset_precision=tuning.shift_spread**-2,
        least_weight=_LEAST_SHARPNESS,
        fit_offsets=shift,
    )
    return blend._replace(sharpness=best.weights.item(), class_shift=best.offsets)


def _fit_share(blend: Blend, held_out: HeldOutGold, tuning: Tuning) -> float:
    """The posterior mean of the competence share, under a Beta prior around the blend's."""
    posteriors, votes, gold, *_ = held_out
    first, second = (
        blend.temper(posterior, votes, tuning)[np.arange(len(gold)), gold]
        for posterior in posteriors.swapaxes(0, 1)
    )
    log_weights = safe_log(first + _SHARES[:, None] * (second - first)).sum(axis=1)
    log_weights += tuning.share_prior_items * blend.competence_share * np.log(_SHARES)
    log_weights += tuning.share_prior_items * (1 - blend.competence_share) * np.log1p(-_SHARES)
    return float(softmax(log_weights[None])[0] @ _SHARES)
