"""What it says of an item's class that these annotators, and no others, were given it."""

import numpy as np

from crowdfit._annotators.shrunk import ConfusionModel, Shrinkage
from crowdfit._copies.teams import team_evidence
from crowdfit._copies.weighted_em import WeightedSteps
from crowdfit._copies.weights import WeightedLabels, no_redundancy
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.posterior import posterior
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.votes import sum_by_item

_ROUNDS, _TOL = 30, 1e-4


def fit_team_mix(y: Annotations) -> Array | None:
    """Each annotator's ``mix_per_label`` from the labels alone, and a newcomer's, if in teams."""
    shrinkage, n_annotators = Shrinkage(), len(y.annotators)
    if not (shrinkage.affords_confusion(n_annotators, len(y.classes)) and (t := team_evidence(y))):
        return None
    labels = WeightedLabels(y, no_redundancy(n_annotators), shrinkage)
    model = ConfusionModel(shrinkage, labels.summary, teams=t)
    counts = WeightedSteps(model, labels).fit(_ROUNDS, _TOL).counts
    mix = shrinkage.mix_per_label(counts.labels.sum(axis=2), counts.states.sum(), t)
    # Centred, so that a team's mix does not pass for a poor fit to its labels.
    mix -= posterior(mix + np.log(normalize(counts.states + 1)))[1][:, None]
    return np.pad(mix, ((0, 1), (0, 0)))


def team_logits(mix: Array | None, y: Annotations) -> Array | float:
    """The (item, class) term that the annotators' ``mix`` adds to the evidence of their labels."""
    return 0.0 if mix is None else sum_by_item(y, mix[y.annotator_codes])
