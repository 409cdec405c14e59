"""Each busy annotator's accuracy as a logistic regression on the map of feature space.

    P(annotator r is right on item n) = sigmoid(basis[n] @ weights[r])

A weight's prior is Student's t, with a variance that is the product of one factor for the
annotator and one for the group of basis functions. Both follow MacKay's evidence updates, so an
annotator who is the same everywhere, or a partition that explains nobody, shrinks away.
"""

import numpy as np
from scipy.special import expit

from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import busiest_annotators
from crowdfit._learn.tuning import Tuning

_CONSTANT_VARIANCE = 4.0
_TAIL_DEGREES = 3.0
# The weight, in well-determined parameters, that holds a variance factor at its starting value.
_FACTOR_INERTIA = 0.1


def mapped_annotators(y: Annotations, tuning: Tuning) -> Array:
    """The codes of those who gave enough labels for their accuracy to be mapped."""
    return busiest_annotators(y, tuning.max_mapped_annotators, tuning.min_mapped_labels)


class LocalAccuracy:
    """Holds the regressions between rounds of EM, each of which takes two Newton steps."""

    def __init__(self, y: Annotations, basis: Array, groups: Array, tuning: Tuning) -> None:
        self.annotators = mapped_annotators(y, tuning)
        self._labels = [np.flatnonzero(y.annotator_codes == code) for code in self.annotators]
        self._items, self._basis, self._groups = y.item_codes, basis, groups
        self.restart()

    def restart(self) -> None:
        """Forget what has been learned."""
        self.weights = np.zeros((len(self.annotators), len(self._groups)))
        self._by_annotator = np.ones((len(self.annotators), 1))
        self._by_group = np.where(np.arange(self._groups.max() + 1) == 1, 0.03, 0.2)
        self._by_weight = np.ones_like(self.weights)

    def update(self, right: Array) -> Array:
        """Refit to each label's chance of being right.

        Return each label's accuracy as the annotator's other labels predict it; 0.5 for the
        labels of annotators who are not mapped.
        """
        held_out = np.zeros(len(right))
        variances = self._by_annotator * self._by_group[self._groups] * self._by_weight
        variances[:, 0] = _CONSTANT_VARIANCE
        uncertainty = np.empty_like(variances)
        for row, labels in enumerate(self._labels):
            self.weights[row], uncertainty[row], held_out[labels] = newton_logistic(
                self._basis[self._items[labels]], right[labels], self.weights[row], variances[row]
            )
        if len(self.annotators):
            self._update_variances(variances, uncertainty)
        return expit(held_out)

    def _update_variances(self, variances: Array, uncertainty: Array) -> None:
        determined, squares = 1 - uncertainty / variances, self.weights**2 / variances
        second_moment = self._by_weight * (squares + 1 - determined)
        self._by_weight = (_TAIL_DEGREES + second_moment) / (_TAIL_DEGREES + 1)
        determined[:, 0] = squares[:, 0] = 0
        by_group = _growth(
            *(np.bincount(self._groups, part.sum(axis=0)) for part in (squares, determined))
        )
        by_annotator = _growth(
            (squares / by_group[self._groups]).sum(axis=1), determined.sum(axis=1)
        )
        self._by_group = np.clip(self._by_group * by_group, 1e-5, 4)
        self._by_annotator = np.clip(self._by_annotator * by_annotator[:, None], 1e-3, 10)


def newton_logistic(
    design: Array, targets: Array, weights: Array, variances: Array, n_steps: int = 2
) -> tuple[Array, Array, Array]:
    """Step towards the penalised optimum.

    Return the weights, their posterior variances, and each row's logit with that row left out
    (one Newton step away from the fit).
    """
    for _ in range(n_steps):
        logits = design @ weights
        fitted = expit(logits)
        # The floor keeps a step from overshooting where the fit is nearly certain.
        curvature = np.maximum(fitted * (1 - fitted), 0.02)
        scaled = design * np.sqrt(curvature)[:, None]
        covariance = np.linalg.inv(scaled.T @ scaled + np.diag(1 / variances))
        working = logits + (targets - fitted) / curvature
        weights = covariance @ (design.T @ (curvature * working))
    leverage = curvature * np.einsum("nd,nd->n", design @ covariance, design)
    return weights, covariance.diagonal(), (design @ weights - leverage * working) / (1 - leverage)


def _growth(squares: Array, determined: Array) -> Array:
    return (squares + _FACTOR_INERTIA) / (determined + _FACTOR_INERTIA)
