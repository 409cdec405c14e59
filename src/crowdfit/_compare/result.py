"""``Comparison``: the scores of every run, and what can be concluded from them."""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from crowdfit._compare import statistics
from crowdfit._compare.task import LOWER_IS_BETTER, ON_CROWD_LABELS
from crowdfit._core.arrays import Array
from crowdfit._core.display import notebook_html, spell_out
from crowdfit._core.figures import new_figure, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAVEAT = (
    "The splits share items, so they are not independent and the p-values are too small. "
    "They describe this data set only."
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of :func:`crowdfit.compare`.

    It prints as a table of the methods, best first, and :meth:`plot` draws every split.

    Attributes
    ----------
    runs : polars.DataFrame
        A row for each method and split: its scores, seconds, and the error if it failed.
    metric : str
        The score that methods are ranked by.
    n_resumed : int
        How many runs were read from the folder instead of being fitted.
    summary : polars.DataFrame
        A row for each method, best first: its average rank, and each score's mean and deviation.
    scored_on : str
        Either "gold" or "held-out crowd labels".
    failures : dict of str
        The first error of each method that failed on some split.
    friedman : tuple or None
        The ``statistic`` and ``p_value`` of Friedman's test that the methods rank alike.
    critical_difference : float or None
        The gap in average rank that Nemenyi's test needs at the 5% level.
    post_hoc : polars.DataFrame
        Nemenyi's test of each pair: ``method``, ``other``, ``rank_gap`` and ``p_value``.

    Notes
    -----
    The splits share items, so the p-values are too small, and describe this data set only.

    Examples
    --------
    >>> import crowdfit
    >>> y = crowdfit.simulate.confusion_annotators([0, 1] * 50, [0.9, 0.8, 0.7], random_state=0)
    >>> result = crowdfit.compare(y, ["majority", "one-coin"], splits=2)
    >>> result.scored_on, len(result.runs)
    ('held-out crowd labels', 4)
    """

    runs: pl.DataFrame
    metric: str
    n_resumed: int = 0

    @property
    def scored_on(self) -> str:
        """Either "gold" or "held-out crowd labels"."""
        return "held-out crowd labels" if self.metric in ON_CROWD_LABELS else "gold"

    @property
    def failures(self) -> dict[str, str]:
        """The first error of each method that failed on some split. Those are not ranked."""
        failed = self.runs.drop_nulls("error").unique("method", keep="first", maintain_order=True)
        return dict(failed.select("method", "error").rows())

    @property
    def summary(self) -> pl.DataFrame:
        """A row for each method, best first: average rank, and each score's mean and deviation."""
        names, scores = self._scores()
        ranks = statistics.average_ranks(scores).tolist() if scores.size else [None] * len(names)
        rank = pl.col("method").replace_strict(names, ranks, default=None, return_dtype=pl.Float64)
        spreads = [
            spread
            for name in self.runs.drop("method", "split", "seconds", "error").columns
            for spread in (pl.col(name).mean(), pl.col(name).std().alias(f"{name}_sd"))
        ]
        table = self.runs.group_by("method", maintain_order=True).agg(
            pl.col("error").null_count().alias("splits"), *spreads, pl.col("seconds").mean()
        )
        return table.insert_column(1, rank.alias("rank")).sort(
            "rank",
            self.metric,
            descending=[False, self.metric not in LOWER_IS_BETTER],
            nulls_last=True,
            maintain_order=True,
        )

    @property
    def friedman(self) -> statistics.Friedman | None:
        """The ``statistic`` and ``p_value``; None with fewer than two methods or two splits."""
        scores = self._scores()[1]
        return statistics.friedman(scores) if min(scores.shape) > 1 else None

    @property
    def critical_difference(self) -> float | None:
        """The gap in average rank that Nemenyi's test needs at the 5% level."""
        n_splits, n_methods = self._scores()[1].shape
        return self.friedman and statistics.critical_difference(n_splits, n_methods)

    @property
    def post_hoc(self) -> pl.DataFrame:
        """Nemenyi's test of each pair of methods; ``method`` ranks no worse than ``other``."""
        rows = []
        if self.friedman:
            names, scores = self._scores()
            ranks, p_values = statistics.average_ranks(scores), statistics.nemenyi(scores)
            rows = [
                (names[one], names[other], ranks[other] - ranks[one], p_values[one, other])
                for one, other in combinations(np.argsort(ranks, kind="stable"), 2)
            ]
        schema = {"method": str, "other": str, "rank_gap": float, "p_value": float}
        return pl.DataFrame(rows, schema=schema, orient="row")

    def plot(self) -> "Figure":
        """Each split's score with the mean and deviation, beside the average ranks.

        Returns
        -------
        matplotlib.figure.Figure
        """
        table = self.summary.drop_nulls(self.metric)
        places = np.arange(len(table))
        figure = new_figure(9, 1.8 + 0.4 * len(table))
        scores, ranks = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        for place, name in enumerate(table["method"]):
            values = self.runs.filter(method=name)[self.metric].to_numpy()
            offsets = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
            scores.plot(values, place + offsets, ".", color="tab:blue", alpha=0.45)
        spread = table[f"{self.metric}_sd"].fill_null(0).to_numpy()
        scores.errorbar(table[self.metric].to_numpy(), places, xerr=spread, fmt="ko", capsize=3)
        scores.set_yticks(places, [plain(name) for name in table["method"]])
        scores.set(
            title="Each split, and the mean ± one deviation",
            xlabel=self._measure(),
            ylim=(max(len(table), 1) - 0.5, -0.5),
        )
        ranks.plot(table["rank"].to_numpy(), places, "ko")
        ranks.set(xlabel="average rank (1 is best)", xlim=(0.7, max(len(table), 1) + 0.3))
        if (test := self.friedman) and (gap := self.critical_difference):
            best = table["rank"][0]
            ranks.axvspan(best, best + gap, color="tab:blue", alpha=0.15, linewidth=0)
            ranks.set_title(f"Friedman p = {test.p_value:.2g}")
            note = "Shaded: Nemenyi's test cannot tell these from the best at the 5% level."
            figure.supxlabel(f"{note}\n{CAVEAT}", fontsize="small")
        for axes in (scores, ranks):
            axes.grid(axis="y", alpha=0.3)
        return figure

    def __repr__(self) -> str:
        title, shown = self._title_and_table()
        with pl.Config(tbl_rows=-1, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return spell_out("\n".join([title, str(shown), *self._remarks()]))

    def _repr_html_(self) -> str:
        title, shown = self._title_and_table()
        rows = [
            [
                f"{cell:.3f}" if isinstance(cell, float) else "" if cell is None else cell
                for cell in row
            ]
            for row in shown.rows()
        ]
        return notebook_html(title, [shown.columns, *rows], *self._remarks())

    def _title_and_table(self) -> tuple[str, pl.DataFrame]:
        shown = self.summary.select("method", "rank", "splits", self.metric, f"{self.metric}_sd")
        return f"Comparison by {self._measure()}", shown

    def _measure(self) -> str:
        better = "lower" if self.metric in LOWER_IS_BETTER else "higher"
        return f"{self.metric} on {self.scored_on} ({better} is better)"

    def _remarks(self) -> list[str]:
        remarks = [f"{method} failed: {error}" for method, error in self.failures.items()]
        if test := self.friedman:
            remarks.append(f"Friedman test: p = {test.p_value:.2g}. {CAVEAT}")
        return remarks

    def _scores(self) -> tuple[list[str], Array]:
        """The methods that never failed, and their (split, method) scores, higher being better."""
        complete = self.runs.filter(pl.col("error").is_null().all().over("method"))
        names = complete["method"].unique(maintain_order=True).to_list()
        scores = complete[self.metric].to_numpy().reshape(len(names), self.runs["split"].n_unique())
        # AUC has no value on a split whose gold is all of one class.
        scores = scores.T[~np.isnan(scores).any(axis=0)]
        return names, -scores if self.metric in LOWER_IS_BETTER else scores
