"""The default classifier: an annotator model, then a stacked ensemble trained on its consensus."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from crowdfit._annotators.label_switching import warn_if_ambiguous
from crowdfit._core.arrays import Array
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._em.posterior import softmax
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.crowd_search import REGIONAL, CrowdChoice
from crowdfit._learn.default.ensemble import Ensemble, EnsembleTrainer
from crowdfit._learn.default.network import check_device
from crowdfit._learn.learner import Matrix, absolute_correlation
from crowdfit._learn.mapped import MappedClassifier

_ENSEMBLE_TIME_SHARE = 0.85
_CORRELATION_ITEMS = 256


@dataclass(kw_only=True, eq=False, repr=False)
class AutoClassifier(MappedClassifier):
    """The best classifier that crowdfit can train from crowd labels, chosen without gold.

    It first models the annotators, with one confusion matrix each or with an accuracy that varies
    over feature space. It then trains kernel, linear, forest and Annot-Mix classifiers, as far as
    they suit the data, and stacks them. Every choice is made by the likelihood of held-out labels.
    The families may change between versions; a saved model's predictions do not.

    Parameters
    ----------
    time_budget : float, optional
        Seconds to aim at, not counting the preparation of features. Rounds, trees and epochs are
        cut to fit, but one round and the kernel classifier always run. A budget makes the result
        depend on the machine's speed.
    equalize_shares : bool, default=True
        With four or more classes, draw their shares towards equality, against a bias that all
        annotators may have in common. Turn it off if your classes are truly unequal.
    device : str, default="cpu"
        Where the networks train: "cpu", "auto", or a torch device such as "cuda".
    random_state : int, Generator or RandomState, optional
        Without a time budget, a seed repeats a fit exactly.

    Attributes
    ----------
    selection_ : dict
        What was chosen and why, with each candidate's held-out log-likelihood per label.
    ambiguous_ : bool
        Whether the fit may be the mirror image of the truth. It comes with a warning.
    annotator_correlation_ : ndarray of shape (annotator, annotator)
        The absolute correlation of their reliability over items.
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

    See Also
    --------
    EMClassifier : Trains a scikit-learn classifier of your choice, and needs no torch.

    Examples
    --------
    >>> y = Annotations.from_wide([["low", "low", "high"]] * 6 + [["high", "high", "high"]] * 6)
    >>> model = AutoClassifier(random_state=0).fit(np.arange(12)[:, None], y)
    >>> model.predict([[0], [11]]).tolist()
    ['low', 'high']
    """

    _state_fields = ("selection_", "ambiguous_", "_curve", "_convergence", "_probes")
    _accepts_sparse = True

    time_budget: float | None = None
    equalize_shares: bool = True
    device: str = "cpu"
    random_state: Seed = None

    @property
    def annotator_correlation_(self) -> Array:
        """(annotator, annotator): the absolute correlation of their reliability over items."""
        check_is_fitted(self)
        return absolute_correlation(self._annotator_model.reliability(*self._probes).T)

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("time_budget", self.time_budget, above=True, also=[None])
        check_device(self.device)

    def _fit_labelled(self, features: Matrix, y: Annotations) -> Array:
        budget, rng = Budget(self.time_budget), make_rng(self.random_state)
        search, crowd, basis = self._search_crowd(features, y, rng, budget)
        fit, self._curve = crowd.fit, crowd.fit.curve
        rounds, last = len(fit.curve), fit.curve[-1]
        self._convergence = {"converged": fit.converged, "iterations": rounds, "objective": last}
        self.ambiguous_ = warn_if_ambiguous(search.y, fit.without_gold(), fit.accuracy)
        trainer = EnsembleTrainer(features, search.y, crowd, rng)
        allowed = budget.share(_ENSEMBLE_TIME_SHARE)
        self._ensemble, logits, record = trainer.fit(search.kernel, self.device, allowed)
        self.selection_ = _describe(crowd, record, int(np.count_nonzero(self._blocs >= 0)))
        probes = rng.permutation(len(y))[:_CORRELATION_ITEMS]
        self._probes = softmax(logits[probes]), basis[probes]
        return self._conclude(y, fit, logits, basis, budget)

    def _logits(self, features: Matrix) -> Array:
        return self._ensemble.logits(features)

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {
            "convergence": self._convergence,
            "selection": self.selection_,
            "ambiguous": self.ambiguous_,
        }

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {"ensemble": self._ensemble.to_state()}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        self._ensemble = Ensemble.from_state(state["ensemble"])


def _describe(crowd: CrowdChoice, record: dict[str, Any], n_copies: int) -> dict[str, Any]:
    weights = {name: family["weight"] for name, family in record["families"].items()}
    parts = ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items() if weight > 0)
    if len(crowd.scores) == 1:
        why = "there were too few labels an annotator, or too little time, to map their accuracy"
    elif crowd.name == REGIONAL:
        why = "it predicts held-out labels clearly better than one confusion matrix each"
    else:
        why = "an accuracy that varies by region does not predict held-out labels clearly better"
    return {
        "reason": (
            f"Annotators are modelled by {crowd.name}: {why}. The classifiers are weighted by how "
            f"well they predict held-out labels together: {parts or 'none beats the class shares'}."
        ),
        "annotator_model": crowd.name,
        "annotator_models": crowd.scores,
        "near_copies": n_copies,
        **record,
    }
