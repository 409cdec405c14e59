"""What a plan should buy, and when more labels stop paying."""

from typing import Any, NamedTuple

import numpy as np

from crowdfit._columns.wording import count, figure
from crowdfit._plan.allocate import allocate
from crowdfit._plan.plan import Plan

_STEPS = 4
# How far past a budget to look for the point where labels stop paying.
_FURTHEST = 100_000


class Outlook(NamedTuple):
    """The model's own expectations."""

    measure: str
    is_share: bool
    curve: dict[int, float]  # the measure after so many of the plan's first rows, from 0
    at_best: float  # after all rows, if annotators err independently
    least_gain: float
    paying: int  # how many labels gain at least that, with any budget
    more_may_pay: bool  # whether the count stopped before the labels did

    def summary(self) -> dict[str, Any]:
        """Its part of ``plan.json``."""
        curve = [{"labels": labels, "expected": value} for labels, value in self.curve.items()]
        ends = {"before": curve[0]["expected"], "after": curve[-1]["expected"]}
        paying = {name: getattr(self, name) for name in ("least_gain", "more_may_pay")}
        expected = {"measure": self.measure, **ends, "at_best": self.at_best, "curve": curve}
        return {"expected": expected, "labels_that_pay": self.paying, **paying}

    def lines(self) -> dict[str, str]:
        """The same for a terminal, by heading."""
        bought = max(self.curve)
        before, after, best = (
            f"{value:.1%}" if self.is_share else figure(value)
            for value in (self.curve[0], self.curve[bought], self.at_best)
        )
        reach = f"{best} at best" if after == best else f"about {after}, and {best} at best"
        expected = f"{self.measure} from {before} to {reach}, by the model's own estimate"
        if self.more_may_pay:
            pays = f"more than {count(self.paying, 'label')} would pay"
        elif not self.paying:
            pays = "no label that can be asked for is expected to pay"
        elif self.paying < bought:
            pays = f"labels stop paying after the first {self.paying:,} of the plan"
        elif self.paying == bought:
            pays = "every planned label pays, and no further one that can be asked for would"
        else:
            pays = f"every planned label pays, and they stop paying at about {self.paying:,}"
        return {
            "Expected": expected,
            "Worth": f"{pays} (a gain of {figure(self.least_gain, 2)} or more)",
        }


def outlook_of(plan: Plan, rng: np.random.Generator) -> Outlook:
    """Forecast the plan's first quarter, half and so on, and look beyond its end."""
    gains, (tasks, annotators, worth) = plan.gains, plan.chosen
    sizes = np.unique(np.linspace(0, len(tasks), _STEPS + 1).round().astype(int)).tolist()
    expected = np.array([gains.forecast(tasks[:n], annotators[:n], rng) for n in sizes])
    # More labels cannot be expected to do harm, though a simulation's noise may say so.
    expected = (np.maximum if gains.is_share else np.minimum).accumulate(expected)
    paying = int(np.count_nonzero(worth >= gains.least_gain))
    more_may_pay = paying == len(worth) >= _FURTHEST
    # The trials of newcomers may gain little even where other labels would pay.
    usual = worth[~plan.pool.newcomers[annotators]]
    if len(worth) < _FURTHEST and (usual >= gains.least_gain).all():
        limits = {"capacity": plan.pool.capacity, "allowed": gains.allowed(plan.pool)}
        longer = allocate(gains, _FURTHEST, rng, **limits, least_gain=gains.least_gain)
        paying, more_may_pay = max(len(longer.tasks), paying), len(longer.tasks) == _FURTHEST
    tempered = expected[0] + gains.borne_out * (expected - expected[0])
    curve, at_best = dict(zip(sizes, tempered.tolist(), strict=True)), float(expected[-1])
    pays = (gains.least_gain, paying, more_may_pay)
    return Outlook(gains.measure, gains.is_share, curve, at_best, *pays)
