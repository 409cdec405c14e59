"""EM that alternates the annotators' model with a classifier's held-out predictions.

    P(class | item, labels) ~ P(class | item, the other items' targets) * prod P(label | class)

The model is that of Raykar et al., JMLR 11, 2010. Every factor is estimated without the item, so
there is no bound that rises, and rounds stop by the posterior and not by an objective.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from crowdfit._annotators.calibration import Calibration
from crowdfit._annotators.label_switching import renaming_by_gold
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.progress import progress
from crowdfit._em.posterior import rule_out, softmax
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold
from crowdfit._learn.annotator_model import fit_annotators
from crowdfit._learn.class_shares import balancing_tilt
from crowdfit._learn.local_accuracy import LocalAccuracy
from crowdfit._learn.stacking import log_likelihood, offsets_for_shares, stack
from crowdfit._learn.teams import team_logits
from crowdfit._learn.tuning import Tuning
from crowdfit._learn.votes import sum_by_item


@dataclass(frozen=True)
class CrowdFit:
    """The annotators and what they say of each training item."""

    accuracy: Array  # (label,) of its annotator, at its place in feature space
    vote_evidence: Array  # (item, class) log-probability of the item's labels
    evidence: Array  # the same, with every class but the gold one ruled out
    logits: Array  # (item, class) the classifier's held-out view
    by_votes: Array  # (item, class) the posterior, with the classifier all but left out
    class_prior: Array
    curve: list[float]  # the held-out log-likelihood per label, after each round
    converged: bool
    tuning: Tuning
    team_mix: Array | None

    def targets(self) -> Array:
        """Soft labels to train on, with corrected class shares."""
        logits = self._target_logits()
        return softmax(logits + balancing_tilt(logits, self.tuning))

    def calibrate(self, held_out: Sequence[Array]) -> Calibration:
        """Stack the scores of classifiers that were trained on ``targets``."""
        stacked = stack(held_out, self.class_prior, self.evidence)
        logits = stacked.logits(held_out)
        # The likelihood undoes the correction of the class shares, so it is applied again.
        before = softmax(self._target_logits()).sum(axis=0)
        correction = (self.targets().sum(axis=0) + 1) / (before + 1)
        shares = normalize(softmax(logits).mean(axis=0) * correction)
        return Calibration(stacked.weights, stacked.offsets + offsets_for_shares(logits, shares))

    def _target_logits(self) -> Array:
        # The classifier has no say in its own targets: it would amplify the errors it learned.
        return np.log(self.class_prior) + self.tuning.softening * self.evidence

    def without_gold(self) -> Array:
        """The posterior that the classifier and the votes give."""
        return softmax(self.logits + self.vote_evidence)


@dataclass(frozen=True)
class Alternation:
    """Rounds end by the ``tol`` and ``max_iter`` of ``tuning``, or by ``stop``."""

    y: Annotations
    # From (item, class) targets to scores, each made without the item's own target.
    held_out: Callable[[Array], Array]
    tuning: Tuning
    team_mix: Array | None  # from ``fit_team_mix``, which no start changes
    stop: Callable[[], bool] = lambda: False

    def run(self, start: Array, local: LocalAccuracy | None = None) -> CrowdFit:
        """Improve the (item, class) posterior ``start``, and again if gold renames its classes."""
        fit = self._climb(start, local)
        order = renaming_by_gold(self.y, fit.without_gold())
        if order is None:
            return fit
        return self._climb(fit.without_gold()[:, order], local)

    def _climb(self, start: Array, local: LocalAccuracy | None) -> CrowdFit:
        if local is not None:
            local.restart()
        y, tuning, converged = self.y, self.tuning, False
        curve: list[float] = []
        posterior = by_votes = clamp_gold(start.copy(), y.gold_codes)
        # A lone label can only be checked against the classifier. More labels check each other.
        trust = 1 / np.maximum(y.labels_per_item(), 1)[:, None] ** 2
        by_team = team_logits(self.team_mix, y)
        with progress("Fitting annotators", tuning.max_iter) as advance:
            while not curve or not (converged or len(curve) == tuning.max_iter or self.stop()):
                _, chances, accuracy = fit_annotators(y, posterior, by_votes, local, tuning)
                vote_evidence = sum_by_item(y, np.log(chances)) + by_team
                evidence = rule_out(vote_evidence, y.gold_codes)
                prior = normalize(by_votes.sum(axis=0) + 1 / len(y.classes))
                scores = [self.held_out(softmax(np.log(prior) + tuning.softening * evidence))]
                logits = stack(scores, prior, evidence).logits(scores)
                by_votes = softmax(evidence + trust * logits + (1 - trust) * np.log(prior))
                previous, posterior = posterior, softmax(logits + evidence)
                converged = bool(np.abs(posterior - previous).sum() < 2 * tuning.tol * len(y))
                curve.append(log_likelihood(logits, evidence) / y.n_labels)
                advance()
        return CrowdFit(
            accuracy,
            vote_evidence,
            evidence,
            logits,
            by_votes,
            prior,
            curve,
            converged,
            tuning,
            self.team_mix,
        )
