"""All that ``AutoAggregator`` has learned, and how one more batch adds to it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from crowdfit._aggregate.default.calibration import Calibration
from crowdfit._aggregate.default.gold import GoldTrials, try_gold, tune, untypical_gold
from crowdfit._annotators.shrunk import CompetenceMember, Member
from crowdfit._annotators.weighted_vote import Tally
from crowdfit._copies.dependence import Dependence, measure_dependence
from crowdfit._copies.search import CopySearch, NearCopy, redundancy_of
from crowdfit._copies.weighted_em import (
    Fit,
    MemberSteps,
    Survey,
    confusion_member,
    fit_member,
    has_room_for_confusion,
    survey_votes,
)
from crowdfit._copies.weights import Discounted
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block, add_statistics
from crowdfit._em.counts import Counts
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold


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
        survey, dependence = Survey(**plain["survey"]), Dependence(**plain["dependence"])
        member = confusion_member(survey, dependence.misfit)
        *confusion, competence = plain["counts"]
        fits = [Fit(member, Counts(**counts)) for counts in confusion]
        return cls(
            survey,
            [*fits, Fit(CompetenceMember(), Tally(**competence))],
            [
                NearCopy(int(a), int(b), int(n), *rates)
                for a, b, n, *rates in plain["copies"].tolist()
            ],
            dependence,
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
    n_annotators, picked_gold = len(y.annotators), untypical_gold(y)
    batch_under = partial(_Batch, y, past, picked_gold, (max_iter, tol))
    old_copies = past.copies if past else []

    # A first fit, with suspected blocs discounted, shows who copies and how errors correlate.
    search = CopySearch(y)
    redundancy = search.suspected.maximum(redundancy_of(old_copies, n_annotators))
    batch = batch_under(redundancy)
    lead = batch.fit_lead(misfit=1.0)
    dependence = measure_dependence(y, lead, redundancy)
    copies = _latest(old_copies, search.confirm(lead, redundancy, dependence))
    if search.suspected.nnz or copies != old_copies:
        redundancy = redundancy_of(copies, n_annotators)
        batch = batch_under(redundancy)
        lead = batch.fit_lead(misfit=1.0)
        dependence = measure_dependence(y, lead, redundancy)
    if past:
        dependence = add_statistics(past.dependence, dependence)

    fits = [lead]
    if batch.has_confusion:
        confusion = lead if dependence.misfit == 1 else batch.fit_lead(dependence.misfit)
        fits = [confusion, batch.fit_competence()]
    trials = try_gold(y, fits, redundancy, typical=not picked_gold.any())
    if past and past.trials:
        trials = past.trials.joined(trials) if trials else past.trials
    calibration = Calibration.without_gold(dependence.correlation)
    if trials:
        calibration = tune(calibration, trials)
    return Knowledge(batch.survey, fits, copies, dependence, trials, calibration)


def _latest(old: list[NearCopy], new: list[NearCopy]) -> list[NearCopy]:
    """Every pair ever found, each with its latest figures."""
    return list({pair[:2]: pair for pair in old + new}.values())


class _Batch:
    """Labels under one set of discounts, to which the members are fitted."""

    def __init__(
        self,
        y: Annotations,
        past: Knowledge | None,
        picked_gold: Array,
        stopping: tuple[int, float],
        redundancy: sparse.csr_array,
    ) -> None:
        self._labels, self._stopping = Discounted(y, redundancy), stopping
        self.survey = survey_votes(self._labels)
        # Lone votes are outside EM but show how common the classes are; picked gold is the reverse.
        self._class_offset = self.survey.lone - picked_gold
        if past is None:
            self.has_confusion = has_room_for_confusion(len(y.annotators), len(y.classes))
            self._histories = [None]
        else:
            self.survey = add_statistics(past.survey, self.survey)
            self.has_confusion = len(past.fits) > 1
            self._histories = [widen(fit, len(y.annotators)).counts for fit in past.fits]

    def fit_lead(self, misfit: float) -> Fit:
        """Fit the confusion member, or the competence member where it is the only one."""
        if not self.has_confusion:
            return self.fit_competence()
        return self._fit(confusion_member(self.survey, misfit), self._histories[0])

    def fit_competence(self) -> Fit:
        return self._fit(CompetenceMember(), self._histories[-1])

    def _fit(self, member: Member, history: Any) -> Fit:
        steps = MemberSteps(member, self._labels, history, self._class_offset)
        return fit_member(steps, *self._stopping)
