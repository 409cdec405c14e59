"""The default aggregator's fitted state, and how one more batch adds to it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from crowdfit._aggregate.corrections import without_corrections
from crowdfit._aggregate.default.blend import Blend, guessed_share, keep_votes
from crowdfit._aggregate.default.gold import (
    HeldOutGold,
    hold_out_gold,
    keeps_lone_votes,
    tune,
    untypical_gold,
)
from crowdfit._aggregate.default.ordinal import ordinal_blend, ordinal_tuning
from crowdfit._aggregate.default.support import SHARES, weigh_support
from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._annotators.ordinal import OrdinalModel, OrdinalTuning
from crowdfit._annotators.shrunk import CompetenceModel, ConfusionModel, VoteSummary
from crowdfit._annotators.weighted_vote import RightCounts
from crowdfit._copies.dependence import Dependence, measure_dependence
from crowdfit._copies.search import NearCopy, redundancy_of, search_copies
from crowdfit._copies.teams import new_team_evidence, team_evidence
from crowdfit._copies.weighted_em import Fit, Model, WeightedSteps
from crowdfit._copies.weights import WeightedLabels, effective_votes, lone_votes, with_label_weights
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block, LocalBlocks, add_statistics
from crowdfit._em.counts import Counts
from crowdfit._em.remote import AnyPlace
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold

# From this size on, a refit of a model carries on from its last fit, which spares most rounds.
_RESUME_FROM_LABELS = 500_000


@dataclass(frozen=True)
class Ensemble:
    """The models, with sums over every batch so far, and the blend that follows from them."""

    tuning: Tuning
    votes: VoteSummary
    fits: list[Fit]  # the confusion model if there is one, then the competence or ordinal one
    copies: list[NearCopy]
    dependence: Dependence
    support: Array | None  # the posterior over ``SHARES``, if it was measured
    gold: HeldOutGold | None
    blend: Blend
    ordinal: OrdinalTuning | None = None
    teams: float = 0.0  # see ``team_evidence``

    @property
    def n_annotators(self) -> int:
        return len(self.fits[-1].counts[1])

    @property
    def correlation(self) -> float:
        return self.dependence.correlation(self.tuning.usual_correlation, self.tuning.usual_spread)

    def proba(self, y: Annotations) -> Array:
        """The (item, class) consensus. Annotators past the known ones are newcomers."""
        return LocalBlocks(y).rows(self.block_proba(y.annotators))

    def block_proba(self, annotators: Array) -> Callable[[Block], Array]:
        """A function from a block of these annotators' labels to its consensus."""
        n_annotators = len(annotators)
        # A last code without an id stands for any number of newcomers.
        redundancy = redundancy_of(self.copies, n_annotators - (annotators[-1] is None))
        models = [fit.with_annotators(n_annotators).block_proba() for fit in self.fits]

        def blend(block: Block) -> Array:
            block = with_label_weights(redundancy, block)
            posteriors = [model(block) for model in models]
            proba = self.blend.apply(posteriors, effective_votes(block), self.tuning)
            if self.blend.keeps_lone_votes:
                proba = keep_votes(proba, lone_votes(block))
            return clamp_gold(np.ascontiguousarray(proba), block.gold_codes)

        return blend

    def to_plain(self) -> dict[str, Any]:
        """The form that a model file holds."""
        return {
            "tuning": asdict(self.tuning),
            "votes": self.votes._asdict(),
            "counts": [fit.counts._asdict() for fit in self.fits],
            "copies": np.array(self.copies, dtype=float).reshape(-1, len(NearCopy._fields)),
            "dependence": self.dependence._asdict(),
            "support": self.support,
            "gold": self.gold and self.gold._asdict(),
            "blend": self.blend._asdict(),
            "ordinal": self.ordinal and asdict(self.ordinal),
            "teams": self.teams,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo ``to_plain``."""
        tuning, votes = Tuning(**plain["tuning"]), VoteSummary(**plain["votes"])
        dependence = Dependence(**plain["dependence"])
        model = ConfusionModel(tuning, votes, _misfit(dependence, tuning), teams := plain["teams"])
        *confusion, competence = plain["counts"]
        fits = [Fit(model, Counts(**counts)) for counts in confusion]
        if ordinal := plain["ordinal"] and OrdinalTuning(**plain["ordinal"]):
            fits.append(Fit(OrdinalModel(ordinal, votes, teams), Counts(**competence)))
        else:
            fits.append(Fit(CompetenceModel(tuning, votes), RightCounts(**competence)))
        pairs = plain["copies"].tolist()
        copies = [NearCopy(int(a), int(b), int(shared), *rates) for a, b, shared, *rates in pairs]
        if gold := plain["gold"]:  # older files do not say which votes were lone
            gold = HeldOutGold(**{"lone_votes": np.full(len(gold["gold"]), -1)} | gold)
        support, blend = plain["support"], Blend(**plain["blend"])
        return cls(tuning, votes, fits, copies, dependence, support, gold, blend, ordinal, teams)


def fit_batch(
    y: AnyPlace, past: Ensemble | None, tuning: Tuning, max_iter: int, tol: float
) -> Ensemble:
    """Add a batch whose annotators start with those of ``past``, in the same order."""
    y = without_corrections(y)
    n_annotators, picked_gold = len(y.annotators), untypical_gold(y)
    histories = [fit.with_annotators(n_annotators).counts for fit in past.fits] if past else [None]
    both = len(past.fits) > 1 if past else tuning.affords_confusion(n_annotators, len(y.classes))
    ordinal = past.ordinal if past else ordinal_tuning(y, tuning)
    teams = team_evidence(y)
    if past:
        newcomers = new_team_evidence(y, past.n_annotators, past.votes.class_shares)
        teams = max(teams, newcomers, past.teams)

    def votes(labels: WeightedLabels) -> VoteSummary:
        return add_statistics(past.votes, labels.summary) if past else labels.summary

    def steps(model: Model, history: object, labels: WeightedLabels) -> WeightedSteps:
        # Votes left out of EM still show how common the classes are; picked gold is the reverse.
        class_offset = labels.summary.lone - picked_gold * (labels.n_labels / y.n_labels)
        return WeightedSteps(model, labels, history, class_offset)

    def second_model(labels: WeightedLabels) -> Model:
        if ordinal:
            return OrdinalModel(ordinal, votes(labels), teams)
        return CompetenceModel(tuning, votes(labels))

    def first_model(labels: WeightedLabels, misfit: float = 1.0) -> Model:
        return (
            ConfusionModel(tuning, votes(labels), misfit, teams) if both else second_model(labels)
        )

    def fit_first(labels: WeightedLabels, misfit: float = 1.0, earlier: Fit | None = None) -> Fit:
        start = earlier if y.n_labels >= _RESUME_FROM_LABELS else None
        return steps(first_model(labels, misfit), histories[0], labels).fit(max_iter, tol, start)

    def fit_half(half: WeightedLabels) -> Fit:
        model = second_model(half) if ordinal else first_model(half)
        return steps(model, histories[-1 if ordinal else 0], half).fit(tuning.support_rounds, tol)

    known = past.copies if past else []
    copies, labels, first, dependence = search_copies(
        y, fit_first, tuning, known, tuning.searched_annotators
    )
    # The search discounted the blocs that it suspected, and may have confirmed others.
    redundancy = redundancy_of(copies, n_annotators)
    if (redundancy != labels.redundancy).nnz or labels.n_labels < y.n_labels:
        labels = WeightedLabels(y, redundancy, tuning)
        first = fit_first(labels, earlier=None if copies else first)  # copies may have captured it
        dependence = measure_dependence(y, first, labels)
    if past:
        dependence = add_statistics(past.dependence, dependence)

    fits = [first]
    if both:
        if (misfit := _misfit(dependence, tuning)) < 1:
            first = fit_first(labels, misfit, first)
        fits = [first, steps(second_model(labels), histories[-1], labels).fit(max_iter, tol)]
    gold = hold_out_gold(y, fits, redundancy, not picked_gold.any())
    if past and past.gold:
        gold = past.gold.joined(gold) if gold else past.gold
    correlation = dependence.correlation(tuning.usual_correlation, tuning.usual_spread)
    blend = Blend.without_gold(correlation, votes(labels), tuning)
    if ordinal:
        blend = blend._replace(**ordinal_blend(len(y.classes)))
    support = past.support if past else None
    # The check compares labels, and those of one-sided sources say nothing in themselves.
    if tuning.support_labels and not labels.sources.dominant:
        support = weigh_support(y, labels, fit_half, support, tuning)
    if support is not None:
        blend = blend.with_support(float(support @ SHARES), votes(labels).class_shares)
    right = gold.proba(blend, tuning).argmax(axis=1) == gold.gold if gold else np.zeros(0, bool)
    blend = blend._replace(guessed_share=guessed_share(votes(labels), right, tuning))
    if gold:
        blend = tune(blend, gold, tuning)
    keeps = keeps_lone_votes(blend, gold, votes(labels), bool(ordinal), tuning)
    blend = blend._replace(keeps_lone_votes=keeps)
    return Ensemble(
        tuning, votes(labels), fits, copies, dependence, support, gold, blend, ordinal, teams
    )


def _misfit(dependence: Dependence, tuning: Tuning) -> float:
    """0 for independent annotators, rising to 1 at the usual correlation."""
    usual = tuning.usual_correlation
    return min(dependence.correlation(usual, tuning.usual_spread) / usual, 1)
