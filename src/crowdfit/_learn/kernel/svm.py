"""One-against-rest support vector machines with Platt's probabilities, as plain arrays."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.svm import SVC

from crowdfit._core.arrays import Array
from crowdfit._learn.kernel.kernel import Kernel, median_distance
from crowdfit._learn.kernel.process import join_classes, rival_classes
from crowdfit._learn.learner import row_chunks
from crowdfit._learn.linear.softmax import fit_softmax

_FOLDS = 3
# Stopped any sooner, the solver's answer shows the order of the rows.
_TOLERANCE = 1e-11


class Machines(NamedTuple):
    """The log odds of each rival class are ``weights @ kernel + intercepts``."""

    lengths: Array
    weights: Array  # (rival class, training row)
    intercepts: Array  # (rival class,)

    def predict_proba(self, points: Array, features: Array) -> Array:
        """(row, class) probabilities of ``features``, given the training ``points``."""
        kernel = Kernel(1.0, self.lengths)
        margins = np.hstack([self.weights @ kernel(points, part) for part in row_chunks(features)])
        return join_classes(expit(margins + self.intercepts[:, None]))


def fit_machines(points: Array, labels: Array, n_classes: int) -> tuple[Machines, Array]:
    """Fit labels in which every class occurs. Also return cross-validated probabilities."""
    kernel = Kernel(1.0, np.array([median_distance(points) / 2]))
    gram = kernel(points, points)
    rivals = labels == np.array(rival_classes(n_classes))[:, None]
    # Dealing each class's rows round the folds keeps the classes in proportion.
    # Rows and classes are ordered by density, which does not depend on how the ids sort.
    density = gram.sum(axis=1)
    folds = np.argsort(np.lexsort((density, np.bincount(labels, density)[labels]))) % _FOLDS
    margins = np.zeros(rivals.shape)
    for fold in range(min(_FOLDS, len(labels))):
        held = folds == fold
        weights, intercepts = _separate(gram[np.ix_(~held, ~held)], rivals[:, ~held])
        margins[:, held] = weights @ gram[np.ix_(~held, held)] + intercepts[:, None]
    slopes, offsets = np.array(list(map(_platt, margins, rivals))).T
    weights, intercepts = _separate(gram, rivals)
    machines = Machines(kernel.lengths, slopes[:, None] * weights, slopes * intercepts + offsets)
    return machines, join_classes(expit(slopes[:, None] * margins + offsets[:, None]))


def _separate(gram: Array, rivals: Array) -> tuple[Array, Array]:
    """The dual weights and intercept of a machine for each row of ``rivals``."""
    weights, intercepts = np.zeros(rivals.shape), np.where(rivals[:, 0], 1.0, -1.0)
    for rival, positive in enumerate(rivals):
        if positive.any() and not positive.all():
            machine = SVC(kernel="precomputed", tol=_TOLERANCE).fit(gram, positive)
            weights[rival, machine.support_] = machine.dual_coef_[0]
            intercepts[rival] = machine.intercept_[0]
    return weights, intercepts


def _platt(margins: Array, positive: Array) -> tuple[float, float]:
    """The slope and offset that turn held-out margins into log odds."""
    # Two softmax columns with this penalty put a prior of standard deviation 4.5 on the slope.
    outcomes = np.column_stack([~positive, positive])
    slope, offset = np.diff(fit_softmax(margins[:, None], outcomes, penalty=0.1)).ravel()
    if slope > 0:
        return slope, offset
    # The machine has learned nothing that holds out, so only the class's share is left.
    return 0.0, float(np.log(positive.sum() / np.sum(~positive)))
