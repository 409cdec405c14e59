"""``Panel``: which annotators to keep, and the evidence for it."""

from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from crowdfit._columns.ids import id_text
from crowdfit._columns.wording import count, figure

# A panel is as good as everyone if it loses no more accuracy than this.
TOLERANCE = 0.01


@dataclass(frozen=True, kw_only=True)
class Panel:
    """The result of :func:`crowdfit.panel`. Accuracies are on gold that the choice did not see.

    Attributes
    ----------
    annotators : list
        Whom to keep. Their commonest label is the answer, and a tie goes to the one listed first.
        If no smaller panel will do, this is everyone, and the answer is their consensus.
    candidates : int
        How many annotators there were to choose from.
    accuracy, accuracy_of_all : float
        That of the panel, and that of the consensus of all candidates.
    difference, low, high : float
        The first less the second, and its 95% interval. The ends are None if the gold looks
        hand-picked.
    agreement : float
        The share of items on which the panel gives the answer of all candidates.
    cost, cost_of_all : float
        For one item. Without costs, each annotator costs 1.
    gold_items : int
        How many gold items judged it.
    tried : polars.DataFrame
        The same figures for every panel that was considered, the cheapest first, with its
        ``expected_difference`` under the model and whether it is ``good_enough``.
    """

    annotators: list[Any]
    candidates: int
    accuracy: float
    accuracy_of_all: float
    difference: float
    low: float | None
    high: float | None
    agreement: float
    cost: float
    cost_of_all: float
    gold_items: int
    tried: pl.DataFrame

    def summary(self) -> dict[str, Any]:
        """What ``crowdfit panel --json`` prints.

        Returns
        -------
        dict
            The attributes by name, with ``tried`` as a list of rows.
        """
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {"tried": self.tried.to_dicts()}


def describe_panel(panel: Panel, *, with_costs: bool) -> list[str]:
    """The choice and its evidence, in sentences."""
    everyone, size = count(panel.candidates, "annotator"), len(panel.annotators)
    if size == panel.candidates:
        return [f"Keep all {everyone}: no smaller panel came within a point of their accuracy."]
    lines = [f"Keep {size} of the {everyone}: {', '.join(map(id_text, panel.annotators))}."]
    if size > 1:
        lines.append("Take their commonest label, and let a tie go to the one listed first.")
    else:
        lines.append("Take that annotator's label as it is.")
    if with_costs:
        lines.append(f"An item costs {figure(panel.cost)} in place of {figure(panel.cost_of_all)}.")
    lines += [
        f"The panel gives the same answer as all of them on {panel.agreement:.1%} of the items.",
        f"On {count(panel.gold_items, 'gold item')}, each held out of the choice, it is right on "
        f"{panel.accuracy:.1%} and all of them on {panel.accuracy_of_all:.1%}.",
    ]
    if panel.low is not None and panel.high is not None:
        lines.append(
            f"The difference is {100 * panel.difference:+z.1f} points (95% interval "
            f"{100 * panel.low:+z.1f} to {100 * panel.high:+z.1f})."
        )
    if panel.low is None or panel.low < -TOLERANCE:
        lines.append("The model expects a loss of a point at most, which this gold cannot prove.")
    return lines
