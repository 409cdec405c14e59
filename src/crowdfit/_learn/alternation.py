"""EM that alternates the annotators' model with a classifier's held-out predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from crowdfit._annotators.label_switching import renaming_by_gold
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.progress import progress
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold
from crowdfit._learn.class_shares import balancing_tilt
from crowdfit._learn.label_model import fit_panel, sum_by_item
from crowdfit._learn.local_accuracy import LocalAccuracy
from crowdfit._learn.stacking import Pool, log_likelihood, offsets_for_shares, softmax

# Annotators err together, so their combined evidence is surer than it should be.
SOFTENING = 0.75
_RULED_OUT = -1e3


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

    def targets(self) -> Array:
        """Soft labels to train on, with corrected class shares."""
        logits = self._target_logits()
        return softmax(logits + balancing_tilt(logits))

    def calibrate(self, held_out: Sequence[Array]) -> Pool:
        """Pool the scores of classifiers that were trained on ``targets``."""
        pool = Pool.fit(held_out, self.class_prior, self.evidence)
        logits = pool.logits(held_out)
        # The likelihood undoes the correction of the class shares, so it is applied again.
        before = softmax(self._target_logits()).sum(axis=0)
        correction = (self.targets().sum(axis=0) + 1) / (before + 1)
        shares = normalize(softmax(logits).mean(axis=0) * correction)
        return Pool(pool.weights, pool.offsets + offsets_for_shares(logits, shares))

    def _target_logits(self) -> Array:
        # The classifier has no say in its own targets: it would amplify the errors it learned.
        return np.log(self.class_prior) + SOFTENING * self.evidence

    def without_gold(self) -> Array:
        """The posterior that the classifier and the votes give."""
        return softmax(self.logits + self.vote_evidence)

    def convergence(self) -> dict[str, bool | int | float]:
        """The entry of that name in ``summary.json``."""
        rounds, objective = len(self.curve), self.curve[-1]
        return {"converged": self.converged, "iterations": rounds, "objective": objective}


@dataclass(frozen=True)
class Alternation:
    """Rounds end when the average item's posterior moves by less than ``tol``, or by ``stop``."""

    y: Annotations
    # From (item, class) targets to scores, each made without the item's own target.
    held_out: Callable[[Array], Array]
    max_iter: int
    tol: float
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
        y, converged = self.y, False
        curve: list[float] = []
        posterior = by_votes = clamp_gold(start.copy(), y.gold_codes)
        # A lone label can only be checked against the classifier. More labels check each other.
        classifier_say = 1 / np.maximum(y.labels_per_item(), 1)[:, None] ** 2
        with progress("Fitting annotators", self.max_iter) as advance:
            while not curve or not (converged or len(curve) == self.max_iter or self.stop()):
                _, (chances, accuracy) = fit_panel(y, posterior, by_votes, local)
                vote_evidence = sum_by_item(y, np.log(chances))
                evidence = with_gold(vote_evidence, y)
                prior = normalize(by_votes.sum(axis=0) + 1 / len(y.classes))
                scores = [self.held_out(softmax(np.log(prior) + SOFTENING * evidence))]
                logits = Pool.fit(scores, prior, evidence).logits(scores)
                by_votes = softmax(
                    evidence + classifier_say * logits + (1 - classifier_say) * np.log(prior)
                )
                previous, posterior = posterior, softmax(logits + evidence)
                converged = bool(np.abs(posterior - previous).sum() < 2 * self.tol * len(y))
                curve.append(log_likelihood(logits, evidence) / y.n_labels)
                advance()
        return CrowdFit(
            accuracy, vote_evidence, evidence, logits, by_votes, prior, curve, converged
        )


def vote_start(y: Annotations) -> Array:
    """Each item's shares of the vote, with half a vote spread over all the classes."""
    return normalize(y.vote_counts() + 0.5 / len(y.classes))


def with_gold(evidence: Array, y: Annotations) -> Array:
    """Rule out, for each gold item, every other class."""
    if y.gold_codes is None:
        return evidence
    gold = y.gold_codes[:, None]
    return evidence + _RULED_OUT * ((gold >= 0) & (gold != np.arange(evidence.shape[1])))
