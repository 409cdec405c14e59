"""MA-GPC: Gaussian-process classification with several annotators (Rodrigues et al., ICML 2014).

P(labels | item) = sum_z Phi(z * f(item)) * prod P(label | z, annotator),    z = -1 or 1
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from crowdfit._core.arrays import TINY, Array, normalize
from crowdfit._core.progress import progress
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.base import ProcessBaseline
from crowdfit._learn.kernel.kernel import KernelSearch
from crowdfit._learn.kernel.process import (
    MIN_PRECISION,
    Processes,
    ProcessFit,
    join_classes,
    rival_classes,
)
from crowdfit._learn.kernel.propagation import PropagationEvidence, Sites
from crowdfit._learn.learner import Matrix
from crowdfit._learn.votes import vote_shares

_PSEUDO_COUNT = 0.5
_SEARCH_TOL = 5e-3


@dataclass(kw_only=True, eq=False, repr=False)
class MAGPC(ProcessBaseline):
    """A probit Gaussian process for the true class, seen through each annotator's error rates.

    Sweeps of expectation propagation alternate with EM updates of every annotator's sensitivity
    and specificity. More than two classes are fitted one against the rest. The kernel maximises
    EP's estimate of the evidence. Time grows with the cube of the item count.

    Parameters
    ----------
    max_iter, tol : int and float, default=50 and 2e-3
        Stop when a sweep moves the items' probabilities by less than ``tol`` on average.
    per_feature : bool, default=False
        Give each feature its own kernel length. The search then takes several times as long.
    search_items : int, optional
        The kernel maximises the evidence of at most this many items. The final fit uses all.
        None is 400 items, or a third of them if that is more.
    max_items : int, default=5000
        More labelled items than this are refused.

    Attributes
    ----------
    sensitivity_, specificity_ : ndarray of shape (annotator, class)
        The chance of naming the class when it is true, and of not naming it when it is not.
    n_iter_, converged_ : int and bool
        The iterations that were run, and whether they sufficed.
    items_, annotators_, classes_ : ndarray
        The ids and class values that other axes follow.
    labels_, proba_ : ndarray of shape (item,) and (item, class)
        The consensus of the training items: the classifier combined with the votes.
    confusion_ : ndarray of shape (annotator, true class, given label)
        The matrices with which labels are weighed. ``newcomer_confusion_`` stands for others.
    class_prior_ : ndarray of shape (class,)
        The share of each class.
    held_out_ : dict
        The estimated ``accuracy`` on new items, that of a ``constant_guess``, and the ``method``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.

    References
    ----------
    Rodrigues, Pereira & Ribeiro, ICML 2014.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> MAGPC().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _state_fields = ("sensitivity_", "specificity_")

    max_iter: int = 50
    tol: float = 2e-3

    def _fit_points(self, y: Annotations, search: KernelSearch) -> Array:
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("tol", self.tol)
        rows = search.rows(self._points)
        rivals = [_OneVsRest(y, code, rows) for code in rival_classes(len(y.classes))]
        points = self._points[rows]
        with progress("Fitting Gaussian processes", 2 * len(rivals) + 1) as advance:
            # The search needs to know whom to believe, so a fit under the first kernel precedes it.
            gram = search.start(points)(points, points)
            for rival in rivals:
                # Until the process has settled, it is too weak a judge of the annotators.
                rival.sites.settle(gram, rival.support()[rows], _SEARCH_TOL)
                rival.fit(gram, self.max_iter, _SEARCH_TOL)
                advance()
            sites = [rival.sites for rival in rivals]
            supports = [rival.support()[rows] for rival in rivals]
            kernel = search.run(points, PropagationEvidence(sites, supports, _SEARCH_TOL))
            advance()
            gram = kernel(self._points, self._points)
            for rival in rivals:
                rival.widen(gram)
                rival.fit(gram, self.max_iter, self.tol)
                advance()
        rates = np.stack([rival.confusion.diagonal(axis1=1, axis2=2) for rival in rivals], axis=1)
        if len(rivals) == 1:
            rates = np.concatenate([rates[..., ::-1], rates], axis=1)
        self.specificity_, self.sensitivity_ = rates[..., 0], rates[..., 1]
        weights = np.array([rival.sites.weights for rival in rivals])
        precisions = np.array([rival.sites.precision for rival in rivals])
        fit = ProcessFit(
            Processes("probit", *kernel, weights, precisions),
            join_classes(np.array([rival.sites.held_out() for rival in rivals])),
            max(rival.sweeps for rival in rivals),
            all(rival.converged for rival in rivals),
        )
        return self._record(fit)

    def _predict_reliability(self, features: Matrix) -> Array:
        return self._predict_proba(features) @ self.sensitivity_.T


class _OneVsRest:
    """One class against the rest: its process, and a 2 x 2 confusion matrix per annotator."""

    def __init__(self, y: Annotations, code: int, rows: Array) -> None:
        self.y, self.items = y, y.item_codes
        self.cells = 2 * y.annotator_codes + (y.label_codes == code)
        gold = np.full(len(y), -1) if y.gold_codes is None else y.gold_codes
        self.gold_odds = np.select([gold == code, gold >= 0], [np.inf, -np.inf])
        self.rows, self.sites = rows, Sites(len(rows))
        self._count(vote_shares(y)[:, code])

    def support(self) -> Array:
        """Each item's chance of being of this class, from its labels alone."""
        log_ratios = np.log(self.confusion[:, 1] / self.confusion[:, 0]).ravel()
        return expit(np.bincount(self.items, log_ratios[self.cells], len(self.y)) + self.gold_odds)

    def fit(self, gram: Array, max_sweeps: int, tol: float) -> None:
        """Alternate EP on the items that have a site, which ``gram`` covers, with EM on all."""
        self.sites.condition(gram)
        self.sweeps, self.converged = 0, False
        while self.sweeps < max_sweeps and not self.converged:
            before, support = self.sites.held_out(), self.support()
            self.sites.match(self.sites.mean, self.sites.variance, support[self.rows])
            self.sites.condition(gram)
            after = self.sites.held_out()
            prior = np.full(len(self.y), after.mean())
            prior[self.rows] = after
            joint = np.column_stack([(1 - support) * (1 - prior), support * prior])
            self._count(normalize(joint + TINY)[:, 1])
            self.sweeps += 1
            self.converged = bool(np.abs(after - before).mean() < tol)

    def widen(self, gram: Array) -> None:
        """Give every item a site. New ones start from what the old ones predict."""
        known, rows = self.sites, self.rows
        others = np.setdiff1d(np.arange(len(gram)), rows)
        cross = gram[np.ix_(others, rows)]
        factor = known.condition(gram[np.ix_(rows, rows)])
        variance = np.maximum(gram[0, 0] - factor.explained_variance(cross), MIN_PRECISION)
        added = Sites(len(others))
        added.match(cross @ known.weights, variance, self.support()[others], step=1)
        self.rows, self.sites = np.arange(len(gram)), Sites(len(gram))
        for part, where in ((known, rows), (added, others)):
            self.sites.precision[where], self.sites.shift[where] = part.precision, part.shift

    def _count(self, posterior: Array) -> None:
        """The M-step: (annotator, is of the class, named the class) rates."""
        size = 2 * len(self.y.annotators)
        counts = [
            np.bincount(self.cells, weights[self.items], size).reshape(-1, 2)
            for weights in (1 - posterior, posterior)
        ]
        self.confusion = normalize(np.stack(counts, axis=1) + _PSEUDO_COUNT)
