"""What the default classifier and ``EMClassifier`` share: annotators who may vary by region.

    P(class | item, labels) ~ classifier(class | features) * prod P(label | class, item)**(s * w)

``s`` is the softening, and ``w`` shares one vote among a group of near-copies.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from crowdfit._copies.groups import bloc_weights, find_blocs, one_label_a_bloc
from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_choice
from crowdfit._em.posterior import softmax
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.alternation import CrowdFit
from crowdfit._learn.annotator_model import AnnotatorModel, fit_annotators
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.crowd_search import CrowdChoice, CrowdSearch
from crowdfit._learn.default.regions import Regions
from crowdfit._learn.kernel_ridge import KernelLearner
from crowdfit._learn.learner import Matrix
from crowdfit._learn.local_accuracy import LocalAccuracy
from crowdfit._learn.teams import fit_team_mix
from crowdfit._learn.tuning import Tuning
from crowdfit._learn.votes import sum_by_item, vote_start

_CROWD_TIME_SHARE = 0.4


class MappedClassifier(CrowdClassifier):
    """Weighs each label by its annotator's matrix, and by a map of their accuracy."""

    equalize_shares: bool
    _curve: list[float]
    # None in an EMClassifier of format version 1, which has confusion matrices alone.
    _regions: Regions | None = None

    def _logits(self, features: Any) -> Array:
        """The classifier's (item, class) logits."""
        raise NotImplementedError

    def _basis(self, features: Any) -> Array:
        assert self._regions is not None
        return self._regions.basis(self._matrix(features))

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_choice("equalize_shares", self.equalize_shares, [False, True])

    def _tuned(self) -> Tuning:
        """The constants, as the settings change them."""
        return self._tuning if self.equalize_shares else replace(self._tuning, shared_bias=0.0)

    def _search_crowd(
        self, features: Matrix, y: Annotations, rng: np.random.Generator, budget: Budget
    ) -> tuple[CrowdSearch, CrowdChoice, Array]:
        """Choose the annotators' model, on one label an item from each bloc of near-copies.

        Also returns the (item, function) basis of the map of feature space.
        """
        kernel, tuning = KernelLearner(features, rng), self._tuned()
        self._regions, self._softening = Regions.fit(features, rng, tuning), tuning.softening
        no_blocs = np.full(len(y.annotators) + 1, -1)
        self._blocs = find_blocs(y, vote_start(y)) if tuning.discount_copies else no_blocs
        distinct, basis = one_label_a_bloc(y, self._blocs, rng), self._regions.basis(features)
        search = CrowdSearch(distinct, kernel, budget.share(_CROWD_TIME_SHARE), tuning)
        return search, search.choose(features, self._regions, basis, rng), basis

    def _conclude(
        self, y: Annotations, crowd: CrowdFit, logits: Array, basis: Array, budget: Budget
    ) -> Array:
        """Judge every annotator against the held-out ``logits``, and return the consensus."""
        assert self._regions is not None
        local = LocalAccuracy(y, basis, self._regions.groups(), self._tuning)
        posterior = softmax(logits + crowd.evidence)
        for _ in range(self._tuning.map_rounds):
            if not budget.spent():
                local.update(posterior[y.item_codes, y.label_codes])
        fit = fit_annotators(y, posterior, crowd.by_votes, local, self._tuning)
        # The search saw other labels only if it left copies out.
        team_mix = fit_team_mix(y) if (self._blocs >= 0).any() else crowd.team_mix
        self._annotator_model = fit.model
        self._pooling = {"softening": self._softening, "team_mix": team_mix}
        # The labels are weighed as they were before this classifier had a say in it.
        self._assess(y, logits, crowd.evidence)
        return self._calibrate(y, logits, fit, bloc_weights(y, self._blocs))

    def _fit_consensus(self, features: Matrix, y: Annotations, held_out: Array | None) -> None:
        # The fit has already combined the classifier with the votes.
        assert held_out is not None
        self.proba_ = held_out

    def _predict_proba(self, features: Matrix) -> Array:
        return softmax(self._logits(features))

    def _predict_reliability(self, features: Matrix) -> Array:
        """The chance that the annotator gives the item's true class."""
        if self._regions is None:
            return super()._predict_reliability(features)
        basis = self._basis(features)
        return self._annotator_model.reliability(self._predict_proba(features), basis)

    def _consensus(self, features: Matrix, batch: Annotations) -> Array:
        if self._regions is None:
            return super()._consensus(features, batch)
        chances = self._annotator_model.chances(batch, self._basis(features))
        return self._weigh_labels(self._logits(features), chances, batch)

    def _combine_with_votes(self, logits: Array, batch: Annotations) -> Array:
        if self._pooling is None:  # format version 1
            return super()._combine_with_votes(logits, batch)
        chances = self._annotator_model.confusion[batch.annotator_codes, :, batch.label_codes]
        return self._weigh_labels(logits, chances, batch)

    def _weigh_labels(self, logits: Array, chances: Array, batch: Annotations) -> Array:
        """The consensus, from a prior's logits and the (label, true class) chance of each label."""
        weights = bloc_weights(batch, self._blocs)
        evidence = sum_by_item(batch, weights[:, None] * np.log(chances))
        logits = self._with_teams(logits, batch)
        proba = softmax(logits + self._softening * evidence, batch.gold_codes)
        return self._tempered(proba, sum_by_item(batch, weights), batch)

    def _training_curves(self) -> dict[str, list[float]]:
        return {"held-out log-likelihood per label": self._curve}

    def _get_state(self) -> dict[str, Any]:
        if self._regions is None:
            return super()._get_state() | {"regions": None}
        maps = dict(vars(self._annotator_model))
        del maps["confusion"]  # saved as confusion_ and newcomer_confusion_
        return super()._get_state() | {
            "accuracy_maps": maps,
            "regions": vars(self._regions),
            "_blocs": self._blocs,
            "_softening": self._softening,
        }

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        if state["regions"] is not None:
            confusion = np.concatenate([self.confusion_, self.newcomer_confusion_[None]])
            self._annotator_model = AnnotatorModel(confusion, **state["accuracy_maps"])
            self._regions = Regions(**state["regions"])
            self._blocs, self._softening = state["_blocs"], state["_softening"]
