"""The classes of the items that each annotator was given, which need not be the crowd's.

A model with one prior for all items takes a team that saw only mild cases for a lenient one.
"""

from dataclasses import dataclass

import numpy as np

from crowdfit._core.arrays import Array


@dataclass(frozen=True)
class CaseMix:
    """The constants, which a fitted aggregator saves among its own."""

    # The most that two of one annotator's items are taken to correlate in their class.
    most_mix_correlation: float = 0.5
    # The least where there are teams: a small one barely moves the estimate for the whole crowd.
    team_correlation: float = 0.1
    # Someone who labels this share of the items, such as a supervisor, is in no team.
    teamless_share: float = 0.9

    def in_a_team(self, n_labels: Array, n_items: float) -> Array:
        return n_labels < self.teamless_share * n_items

    def mix_per_label(self, met: Array, n_items: float, teams: float) -> Array:
        """What each label adds to the log prior, which is thus the mean of its item's team's.

        ``teams`` is the evidence of teams from 0 to 1.
        """
        n_labels, most = met.sum(axis=1), self.most_mix_correlation
        per_item = max(n_labels @ self.in_a_team(n_labels, n_items) / max(n_items, 1), 1)
        return teams * log_case_mix(met, most, self.team_correlation * teams) / per_item


def log_case_mix(
    met: Array, most: float = CaseMix.most_mix_correlation, least: float = 0.0
) -> Array:
    """How much likelier each annotator's items are to have each class, up to a factor of their own.

    ``met`` counts their items by true class, with the axes (..., annotator, class). Their mixes are
    drawn towards the crowd's by a Dirichlet prior, whose strength is found by the method of
    moments. So they differ only if they do beyond chance. ``least`` and ``most`` bound the
    correlation that this strength stands for.
    """
    n_items, crowd = met.sum(axis=-1, keepdims=True), met.sum(axis=-2, keepdims=True) + 1
    crowd /= crowd.sum(axis=-1, keepdims=True)
    squares = (met - n_items * crowd) ** 2 / (n_items * crowd + 1e-9) / (met.shape[-1] - 1)
    excess, room = (
        np.sum(terms, axis=(-2, -1), keepdims=True)
        for terms in (squares - (n_items > 0) / met.shape[-1], np.maximum(n_items - 1, 0))
    )
    correlation = np.clip((excess + 1) / np.maximum(room, 1), max(least, 1e-9), most)
    logs = np.log1p(met / ((1 / correlation - 1) * crowd))
    return logs - logs.max(axis=-1, keepdims=True)
