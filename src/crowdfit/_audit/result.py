"""What an audit holds, whatever the kind of label."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import polars as pl

from crowdfit._core.read_log import ReadLog
from crowdfit._labels.base import AnyLabels


@dataclass(frozen=True)
class Workings(Generic[AnyLabels]):
    """What the report needs beyond the tables. Each kind of label adds its own."""

    model: Any
    y: AnyLabels
    features: Any  # rows follow ``y.items``; None without features
    log: ReadLog


AnyWorkings = TypeVar("AnyWorkings", bound=Workings[Any], covariant=True)


@dataclass(frozen=True, kw_only=True)
class Audit(Generic[AnyWorkings]):
    """The result of :func:`crowdfit.audit`. Each kind of label adds tables of its own.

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
    """

    annotators: pl.DataFrame
    review: pl.DataFrame
    overview: dict[str, str]
    warnings: list[str] = field(default_factory=list)
    _workings: AnyWorkings = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """The figures that go into ``summary.json``."""
        return {"verdicts": verdict_counts(self.annotators)}


def workings_of(audit: Audit[AnyWorkings]) -> AnyWorkings:
    """The model, labels and arrays behind an audit."""
    return audit._workings


def verdict_counts(annotators: pl.DataFrame) -> dict[str, int]:
    """How many annotators have each verdict, the commonest first."""
    counts = annotators["verdict"].value_counts().sort("count", "verdict", descending=True)
    return dict(counts.rows())


def verdict_line(annotators: pl.DataFrame) -> str:
    """The counts of verdicts, for an overview."""
    return ", ".join(f"{n:,} {verdict}" for verdict, n in verdict_counts(annotators).items())
