"""The default classifier."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from crowdfit._annotators.confusion import crowd_confusion, shrunk_confusion
from crowdfit._annotators.label_switching import check_mirror
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._learn.alternation import SOFTENING, CrowdFit, with_gold
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.default.blend import Blend, Blender
from crowdfit._learn.default.blocs import find_blocs, label_weights, one_label_a_bloc
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.crowd import REGIONAL, CrowdChoice, CrowdSearch
from crowdfit._learn.default.network import check_device
from crowdfit._learn.default.regions import Regions
from crowdfit._learn.kernel_ridge import KernelLearner
from crowdfit._learn.label_model import Panel, fit_panel, sum_by_item
from crowdfit._learn.local_accuracy import LocalAccuracy
from crowdfit._learn.stacking import softmax

_CROWD_TIME_SHARE = 0.4
_BLEND_TIME_SHARE = 0.85
_MAP_ROUNDS = 6
_CORRELATION_ITEMS = 256


class AutoClassifier(CrowdClassifier):
    """The best classifier that crowdfit can train from crowd labels, chosen without gold.

    It first models the annotators, with one confusion matrix each or with an accuracy that varies
    over feature space. It then trains kernel, linear, forest and Annot-Mix classifiers, as far as
    they suit the data, and blends them. Every choice is made by the likelihood of held-out labels.
    The families may change between versions; a saved model's predictions do not.

    Parameters
    ----------
    time_budget
        Seconds to aim at, not counting the preparation of features. Rounds, trees and epochs are
        cut to fit, but one round and the kernel classifier always run. A budget makes the result
        depend on the machine's speed.
    device
        Where the networks train: "cpu", "auto", or a torch device such as "cuda".

    Attributes
    ----------
    selection_ : dict
        What was chosen and why, with each candidate's held-out log-likelihood per label.
    ambiguous_ : bool
        Whether the fit may be the mirror image of the truth. It comes with a warning.
    """

    _state_fields = ("selection_", "ambiguous_", "_curve", "_convergence", "_probes", "_blocs")
    _accepts_sparse = True

    def __init__(
        self, *, time_budget: float | None = None, device: str = "cpu", random_state: Seed = None
    ) -> None:
        self.time_budget = time_budget
        self.device = device
        self.random_state = random_state

    @property
    def annotator_correlation_(self) -> Array:
        """(annotator, annotator): the absolute correlation of their reliability over items."""
        check_is_fitted(self)
        reliability = self._panel.reliability(*self._probes)
        centred = reliability - reliability.mean(axis=0)
        unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
        correlation = np.minimum(np.abs(unit.T @ unit), 1)
        np.fill_diagonal(correlation, 1)
        return correlation

    def _fit(self, features: Any, y: Annotations) -> Array:
        check_number("time_budget", self.time_budget, above=True, also=[None])
        check_device(self.device)
        budget, rng = Budget(self.time_budget), make_rng(self.random_state)
        rows = np.flatnonzero(has_evidence(y))
        known, labelled = features[rows], y[rows]
        kernel, self._regions = KernelLearner(known, rng), Regions.fit(known, rng)
        basis = self._regions.basis(known)
        self._blocs = find_blocs(labelled)
        distinct = one_label_a_bloc(labelled, self._blocs, rng)
        search = CrowdSearch(distinct, kernel, budget.share(_CROWD_TIME_SHARE))
        crowd = search.choose(known, self._regions, basis, rng)
        self._curve, self._convergence = crowd.fit.curve, crowd.fit.convergence()
        self.ambiguous_ = check_mirror(distinct, crowd.fit.without_gold(), crowd.fit.accuracy)
        blender = Blender(known, distinct, crowd, rng, budget.share(_BLEND_TIME_SHARE))
        self._blend, logits, record = blender.fit(kernel, self.device)
        self.selection_ = _describe(crowd, record, int(np.count_nonzero(self._blocs >= 0)))
        probes = rng.permutation(len(rows))[:_CORRELATION_ITEMS]
        self._probes = softmax(logits[probes]), basis[probes]
        chances = self._map_annotators(labelled, crowd.fit, logits, basis, budget)
        consensus = np.empty((len(y), len(y.classes)))
        consensus[rows] = self._combine(logits, chances, labelled)
        if len(unlabelled := np.flatnonzero(~has_evidence(y))):
            consensus[unlabelled] = self._predict_proba(features[unlabelled])
        return consensus

    def _map_annotators(
        self, y: Annotations, crowd: CrowdFit, logits: Array, basis: Array, budget: Budget
    ) -> Array:
        """Judge every annotator against the blend. Return each label's chance under each class."""
        local = LocalAccuracy(y, basis, self._regions.groups())
        posterior = softmax(logits + crowd.evidence)
        for _ in range(_MAP_ROUNDS):
            if not budget.spent():
                local.update(posterior[y.item_codes, y.label_codes])
        self._panel, verdict = fit_panel(y, posterior, crowd.by_votes, local)
        return verdict.chances

    def _combine(self, logits: Array, chances: Array, y: Annotations) -> Array:
        evidence = sum_by_item(y, label_weights(y, self._blocs)[:, None] * np.log(chances))
        return softmax(logits + SOFTENING * with_gold(evidence, y))

    def _fit_consensus(self, features: Any, y: Annotations, held_out: Array | None) -> None:
        # The fit has already combined the classifier with the votes.
        assert held_out is not None
        counts = counts_under(y, held_out)
        self.proba_, self.class_prior_ = held_out, normalize(counts.states)
        self.confusion_ = shrunk_confusion(counts.labels)
        self.newcomer_confusion_ = crowd_confusion(counts.labels)

    def _predict_proba(self, features: Any) -> Array:
        return softmax(self._blend.logits(features))

    def _predict_reliability(self, features: Any) -> Array:
        """The chance that the annotator gives the item's true class."""
        return self._panel.reliability(self._predict_proba(features), self._regions.basis(features))

    def _consensus(self, features: Any, batch: Annotations) -> Array:
        chances = self._panel.chances(batch, self._regions.basis(features))
        return self._combine(self._blend.logits(features), chances, batch)

    def _training_curves(self) -> dict[str, list[float]]:
        return {"held-out log-likelihood per label": self._curve}

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {
            "convergence": self._convergence,
            "selection": self.selection_,
            "ambiguous": self.ambiguous_,
        }

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {
            "blend": self._blend.to_state(),
            "panel": vars(self._panel),
            "regions": vars(self._regions),
        }

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        self._blend = Blend.from_state(state["blend"])
        self._panel, self._regions = Panel(**state["panel"]), Regions(**state["regions"])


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
