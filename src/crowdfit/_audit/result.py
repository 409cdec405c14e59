"""What an audit holds, whatever the kind of label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from crowdfit._columns.wording import count, figure, shorten
from crowdfit._core.display import notebook_html, spell_out
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.base import AnyLabels, Labels
from crowdfit._labels.fitting import count_gold

_ROWS_SHOWN = 5
# The columns that a notebook shows, of those that a kind of label has.
_MAIN_COLUMNS = (
    *("annotator", "item", "left", "right", "labels", "label", "confidence", "low", "high"),
    *("accuracy", "bias", "noise", "recall", "precision", "reliability", "verdict", "reason"),
)


class Sizes(NamedTuple):
    """How much was audited."""

    n_items: int
    n_labels: int
    n_gold: int
    median_votes: float
    unvoted: int

    @classmethod
    def of(cls, sizes: Counter[int], n_labels: int, n_gold: int) -> Self:
        """From ``count_sizes``."""
        labels, items = np.array(sorted(sizes.items())).T
        middle = (items.sum() - 1) // 2, items.sum() // 2
        median = labels[np.searchsorted(np.cumsum(items), middle, "right")].mean()
        return cls(sizes.total(), n_labels, n_gold, float(median), sizes[0])


def count_sizes(y: Labels) -> Counter[int]:
    """How many items have each number of labels."""
    items = np.bincount(y.labels_per_item())
    return Counter({int(size): int(items[size]) for size in np.flatnonzero(items)})


@dataclass(frozen=True)
class Workings(Generic[AnyLabels]):
    """What the report needs beyond the tables. Each kind of label adds its own."""

    model: Any
    y: AnyLabels
    features: Any  # rows follow ``y.items``; None without features
    log: ReadLog

    def sizes(self) -> Sizes:
        """How much was audited."""
        return Sizes.of(count_sizes(self.y), self.y.n_labels, count_gold(self.y))


AnyWorkings = TypeVar("AnyWorkings", bound=Workings[Any], covariant=True)


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Generic[AnyWorkings]):
    """The result of :func:`crowdfit.audit`. Each kind of label adds tables of its own.

    It prints as a few lines, and a notebook also shows the top of its tables.
    :func:`crowdfit.write_report` turns it into a page, and ``crowdfit.plots`` draws it.

    Attributes
    ----------
    annotators : polars.DataFrame
        A row for each annotator, the best first, with a verdict and its reason.
    review : polars.DataFrame
        What to look at again, the most doubtful first, each with a reason.
    overview : dict of str
        The few lines that a command prints, by their headings.
    warnings : list of str
        Those of the fit, of the audit and of reading the labels.
    agreement : Agreement
        As from :func:`crowdfit.agreement`. Comparisons of pairs have none.
    changed : polars.DataFrame
        For classes and grades, the items on which the model overturns the plain vote.
    near_copies : polars.DataFrame
        For classes and grades, the pairs of annotators who make the same mistakes.
    weak_regions : polars.DataFrame
        For classes and grades, where in the features an annotator is clearly less accurate.
    margin : float
        For numbers, half the width of the median item's 95% interval.
    classes : polars.DataFrame
        For multi-label answers, each class's share, recall, precision and alpha.
    recall, precision, confidence : float or None
        For multi-label answers, those of a single answer, and the mean confidence in a whole set.
    ranking, neighbours : polars.DataFrame
        For comparisons, the items from best to worst, and whether each can be told from the next.

    Examples
    --------
    >>> import crowdfit
    >>> y = crowdfit.simulate.confusion_annotators([0, 1] * 200, [0.9] * 3, random_state=0)
    >>> result = crowdfit.audit(crowdfit.DawidSkene().fit(y), y)
    >>> isinstance(result, crowdfit.Audit), result.overview["Annotators"]
    (True, '3 reliable')
    """

    annotators: pl.DataFrame
    review: pl.DataFrame
    overview: dict[str, str]
    warnings: list[str] = field(default_factory=list)
    _workings: AnyWorkings = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """Give the figures that go into ``summary.json``.

        Returns
        -------
        dict
            The count of each verdict, and the figures of this kind of label, as JSON values.
        """
        return {"verdicts": verdict_counts(self.annotators)}

    def __repr__(self) -> str:
        lines = [*self._warning_lines(), *(f"{key}: {line}" for key, line in self.overview.items())]
        return spell_out("\n  ".join([self._title(), *lines, self._table_names()]))

    def _repr_html_(self) -> str:
        parts: list[str | list[list[str]]] = [
            *self._warning_lines(),
            [[self._title(), ""], *map(list, self.overview.items())],
        ]
        for name, table in (("annotators", self.annotators), ("review", self.review)):
            if len(top := table.head(_ROWS_SHOWN)):
                top = top.select(column for column in _MAIN_COLUMNS if column in top)
                parts.append(f"The first {len(top)} of {count(len(table), 'row')} in .{name}:")
                parts.append([top.columns, *([*map(_cell, row)] for row in top.rows())])
        return notebook_html(*parts, self._table_names())

    def _title(self) -> str:
        y = self._workings.y
        return f"Audit of {count(y.n_labels, 'label')} on {count(len(y), 'item')}"

    def _warning_lines(self) -> list[str]:
        return [f"Warning: {warning}" for warning in self.warnings]

    def _table_names(self) -> str:
        names = (one.name for one in fields(self))
        tables = (f".{name}" for name in names if isinstance(getattr(self, name), pl.DataFrame))
        return f"Tables: {', '.join(tables)}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return figure(value, 4)
    return "" if value is None else shorten(value, 160)


def figures_apart(*numbers: float) -> list[str]:
    """Measurements with enough digits to tell them apart, however far they lie from zero."""
    size, gap = max(map(abs, numbers)), max(numbers) - min(numbers)
    digits = int(np.clip(np.log10(size / gap) + 2.5, 4, 15)) if gap else 4
    return [figure(number, digits) for number in numbers]


def workings_of(audit: Audit[AnyWorkings]) -> AnyWorkings:
    """The model, labels and arrays behind an audit."""
    return audit._workings


def verdict_counts(annotators: pl.DataFrame, verdicts: Sequence[str] = ()) -> dict[str, int]:
    """How many annotators have each of ``verdicts``; by default each one given, commonest first."""
    table = annotators["verdict"].value_counts().sort("count", "verdict", descending=True)
    counts = dict(table.rows())
    return {verdict: counts.get(verdict, 0) for verdict in verdicts or counts}


def verdict_line(annotators: pl.DataFrame) -> str:
    """The counts of verdicts, for an overview."""
    return ", ".join(f"{n:,} {verdict}" for verdict, n in verdict_counts(annotators).items())
