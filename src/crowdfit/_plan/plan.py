"""``plan``: for a budget, which item to send to whom."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._catalogue import kind_part
from crowdfit._columns.ids import id_series
from crowdfit._columns.wording import count
from crowdfit._core.errors import InputError, option
from crowdfit._core.notices import warn
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._labels.annotations import GoldLike, LabelsLike
from crowdfit._labels.base import Labels
from crowdfit._plan.allocate import Allocation, allocate
from crowdfit._plan.fitted import labels_for
from crowdfit._plan.gains import Gains
from crowdfit._plan.pool import CapacityLike, FrameLike, ItemsLike, Pool, make_pool
from crowdfit._store.estimator import Estimator, fitted_kind

if TYPE_CHECKING:
    from crowdfit._learn.learner import FeaturesLike

_LONGEST_PLAN = 20_000_000


@dataclass(frozen=True)
class Plan:
    """The labels to buy, and what they were chosen from."""

    pool: Pool
    gains: Gains
    chosen: Allocation

    def table(self) -> pl.DataFrame:
        """The content of ``plan.csv``."""
        tasks = self.gains.table(self.pool, self.chosen.tasks)
        annotators = id_series("annotator", self.pool.annotators).gather(self.chosen.annotators)
        return tasks.insert_column(1, annotators).insert_column(
            2, pl.Series("gain", self.chosen.gains)
        )


def plan(
    model: Estimator,
    y: "LabelsLike | Labels",
    X: "FeaturesLike | None" = None,
    *,
    budget: int,
    candidates: "FrameLike | None" = None,
    capacity: CapacityLike = None,
    items: ItemsLike = None,
    gold: GoldLike = None,
    random_state: Seed = 0,
) -> pl.DataFrame:
    """Choose the next labels to buy: which item to send to whom, by expected gain.

    Nobody is asked for an item that they or a near-copy of theirs labelled, and items with gold
    are passed over. Annotators who have no label yet are tried on a few items each.

    Parameters
    ----------
    model : estimator
        Any fitted crowdfit model.
    y : Annotations, Preferences, frame or array
        The labels so far.
    X : frame or array, optional
        Features, as for a learner's ``fit``. In a frame with an ``item`` column, the rows of
        other items than those of ``y`` are unlabelled items.
    budget : int
        The most labels to ask for.
    candidates : frame, optional
        The only pairs that may be asked for, in the columns ``item`` and ``annotator``. Either may
        be new. For comparisons, an annotator must be listed with both items.
    capacity : int, dict, series or frame, optional
        The most labels for each annotator: one number for all, or a number by annotator, as in a
        frame with the columns ``annotator`` and ``capacity``. None there is no limit, and whoever
        is left out is not asked. By default the work is spread over the better annotators.
    items : iterable or frame, optional
        The ids of further items, which have no label yet.
    gold : dict, series or frame, optional
        Known true labels, as for ``Annotations.with_gold``, in addition to any that ``y`` carries.
    random_state : int, Generator or None, default=0
        Settles ties, and which annotators are tried for an item in a large plan.

    Returns
    -------
    polars.DataFrame
        The columns ``item``, ``annotator`` and ``gain``, and for comparisons ``left`` and
        ``right``. There are at most ``budget`` rows, the best first.

    Raises
    ------
    InputError
        If an argument cannot be used.

    Warns
    -----
    CrowdfitWarning
        If fewer labels than ``budget`` can be asked for.

    Examples
    --------
    >>> from crowdfit import Annotations, AutoAggregator
    >>> y = Annotations.from_wide([["a", "a", None], ["a", "b", None]] + [["b", "b", "b"]] * 3)
    >>> plan(AutoAggregator().fit(y), y, budget=1).select("item", "annotator").rows()
    [(1, 2)]
    """
    labels = labels_for(model, y, gold, "plan(model, y, budget=...)")
    pool = make_pool(labels, X, candidates, capacity, items)
    return make_plan(model, labels, pool, budget, make_rng(random_state)).table()


def make_plan(
    model: Estimator, y: Labels, pool: Pool, budget: int, rng: np.random.Generator
) -> Plan:
    """Spend the budget on the pool."""
    check_number("budget", budget, 1, integer=True)
    gains: Gains = kind_part(fitted_kind(model), "plan")(model, y, pool)
    allowed = gains.allowed(pool)
    most = min(int(budget), _upper_bound(gains, pool, allowed))
    if most > _LONGEST_PLAN:
        raise InputError(
            f"A plan holds at most {_LONGEST_PLAN:,} labels. Lower {option('budget')}, and plan "
            "again once those labels are in."
        )
    chosen = allocate(
        gains, most, rng, capacity=pool.capacity, allowed=allowed, experience=pool.experience
    )
    if len(chosen.tasks) < budget:
        warn(
            f"The budget is {count(budget, 'label')}, and only {len(chosen.tasks):,} can be asked "
            f"for: {_why_no_more(gains, pool, chosen)}."
        )
    return Plan(pool, gains, chosen)


def _upper_bound(gains: Gains, pool: Pool, allowed: sparse.csr_array | None) -> int:
    open_tasks = np.flatnonzero(~gains.settled)
    pairs = len(open_tasks) * len(pool.annotators) if allowed is None else int(allowed.nnz)
    return pairs if pool.capacity is None else min(pairs, int(pool.capacity.sum()))


def _why_no_more(gains: Gains, pool: Pool, chosen: Allocation) -> str:
    if gains.settled.all():
        return "gold has settled every item"
    load = np.bincount(chosen.annotators, minlength=len(pool.annotators))
    if pool.capacity is not None and (load >= pool.capacity).all():
        return f"everyone has reached their capacity. Raise {option('capacity')}"
    who = "annotator" if pool.capacity is None else "annotator with capacity left"
    what = "open item" if pool.candidates is None else "open item among their candidates"
    copied = "" if gains.copies is None else ", or is a near-copy of someone who has"
    return (
        f"every {who} then has every {what}{copied}. Add people in a table for "
        f"{option('capacity')} or {option('candidates')}"
    )
