"""All that ``AutoAggregator`` has learned, and how one more batch adds to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from crowdfit._aggregate.blend.calibration import Calibration
from crowdfit._aggregate.blend.dependence import Dependence, measure_dependence
from crowdfit._aggregate.blend.discounts import Discounted
from crowdfit._aggregate.blend.fitting import (
    Fit,
    MemberSteps,
    Survey,
    confusion_member,
    fit_member,
    leading_member,
    survey_votes,
)
from crowdfit._aggregate.blend.gold import GoldTrials, try_gold, tune
from crowdfit._aggregate.blend.members import CompetenceMember, ConfusionMember, Member
from crowdfit._aggregate.copies import CopySearch, NearCopy, redundancy_of
from crowdfit._aggregate.weighted_vote import Tally
from crowdfit._core.arrays import Array
from crowdfit._data.annotations import Annotations
from crowdfit._data.fitting import clamp_gold
from crowdfit._em.blocks import Block, add_statistics
from crowdfit._em.counts import Counts


@dataclass(frozen=True)
class Knowledge:
    """Sums over every batch so far, and the calibration that follows from them."""

    survey: Survey
    fits: list[Fit]  # the confusion member if there is one, then the competence member
    copies: list[NearCopy]
    dependence: Dependence
    trials: GoldTrials | None
    calibration: Calibration

    @property
    def n_annotators(self) -> int:
        return len(self.fits[-1].counts.given)

    def proba(self, y: Annotations) -> Array:
        """The (item, class) consensus. Annotators past the known ones are newcomers."""
        labels = Discounted(y, redundancy_of(self.copies, self.n_annotators))
        members = [widen(fit, len(y.annotators)).proba(labels) for fit in self.fits]

        def blend(block: Block) -> Array:
            posteriors = [member(block) for member in members]
            proba = self.calibration.apply(posteriors, labels.votes(block))
            return clamp_gold(np.ascontiguousarray(proba), block.gold_codes)

        return labels.blocks.rows(blend)

    def to_plain(self) -> dict[str, Any]:
        """The form that a model file holds."""
        return {
            "survey": self.survey._asdict(),
            "counts": [fit.counts._asdict() for fit in self.fits],
            "copies": np.array(self.copies, dtype=float).reshape(-1, len(NearCopy._fields)),
            "dependence": self.dependence._asdict(),
            "trials": None if self.trials is None else self.trials._asdict(),
            "calibration": self.calibration._asdict(),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Knowledge":
        """Undo ``to_plain``."""
        survey = Survey(**plain["survey"])
        *confusion, competence = plain["counts"]
        fits = [Fit(confusion_member(survey), Counts(**counts)) for counts in confusion]
        return cls(
            survey,
            [*fits, Fit(CompetenceMember(), Tally(**competence))],
            [
                NearCopy(int(a), int(b), int(n), *rates)
                for a, b, n, *rates in plain["copies"].tolist()
            ],
            Dependence(**plain["dependence"]),
            None if plain["trials"] is None else GoldTrials(**plain["trials"]),
            Calibration(**plain["calibration"]),
        )


def widen(fit: Fit, n_annotators: int) -> Fit:
    """Add annotators with no counts, who then get the crowd's average."""
    states, *tables, log_likelihood = fit.counts
    if not (extra := n_annotators - len(tables[0])):
        return fit
    tables = [np.concatenate([table, np.zeros((extra, *table.shape[1:]))]) for table in tables]
    return fit._replace(counts=fit.counts._make([states, *tables, log_likelihood]))


def learn(y: Annotations, past: Knowledge | None, max_iter: int, tol: float) -> Knowledge:
    """Add a batch whose annotators start with those of ``past``, in the same order."""
    n_annotators = len(y.annotators)
    old_copies = past.copies if past else []
    search = CopySearch(y)
    suspected = search.suspected.maximum(redundancy_of(old_copies, n_annotators))
    batch = _Batch(y, past, suspected, max_iter, tol)
    lead = batch.fit(0)
    dependence = measure_dependence(y, lead, suspected)
    copies = _latest(old_copies, search.confirm(lead, suspected, dependence))
    redundancy = redundancy_of(copies, n_annotators)
    if search.suspected.nnz or copies != old_copies:
        batch = _Batch(y, past, redundancy, max_iter, tol)
        lead = batch.fit(0)
        dependence = measure_dependence(y, lead, redundancy)
    fits = [lead, *map(batch.fit, range(1, len(batch.members)))]
    trials = try_gold(y, fits, redundancy)
    if past:
        dependence = add_statistics(past.dependence, dependence)
        if past.trials:
            trials = past.trials.joined(trials) if trials else past.trials
    calibration = Calibration.without_gold(dependence.correlation)
    if trials:
        calibration = tune(calibration, trials)
    return Knowledge(batch.survey, fits, copies, dependence, trials, calibration)


def _latest(old: list[NearCopy], new: list[NearCopy]) -> list[NearCopy]:
    """Every pair ever found, each with its latest figures."""
    return list({pair[:2]: pair for pair in old + new}.values())


class _Batch:
    """Labels under one set of discounts, and the members to fit to them."""

    def __init__(
        self,
        y: Annotations,
        past: Knowledge | None,
        redundancy: sparse.csr_array,
        max_iter: int,
        tol: float,
    ) -> None:
        self._labels, self._stopping = Discounted(y, redundancy), (max_iter, tol)
        self.survey = survey_votes(self._labels)
        self._lone_votes = self.survey.lone
        self.members: list[Member] = [CompetenceMember()]
        if past is None:
            lead = leading_member(self.survey, len(y.annotators), len(y.classes))
            if isinstance(lead, ConfusionMember):
                self.members.insert(0, lead)
            self._histories = [None] * len(self.members)
        else:
            self.survey = add_statistics(past.survey, self.survey)
            if len(past.fits) > 1:
                self.members.insert(0, confusion_member(self.survey))
            self._histories = [widen(fit, len(y.annotators)).counts for fit in past.fits]

    def fit(self, position: int) -> Fit:
        member, history = self.members[position], self._histories[position]
        steps = MemberSteps(member, self._labels, history, self._lone_votes)
        return fit_member(steps, *self._stopping)
