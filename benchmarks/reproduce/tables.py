"""Tables 4 to 6 of the RCDNN paper, with its figures beside ours."""

import sys
from collections.abc import Callable
from functools import cache, partial
from itertools import product

import numpy as np
import polars as pl

from benchmarks.datasets import UCI_SETS, load_uci
from benchmarks.reproduce.output import markdown
from benchmarks.reproduce.plan import Plan
from benchmarks.reproduce.published import PUBLISHED
from benchmarks.reproduce.splits import (
    GOLD_METHODS,
    REAL_SETS,
    SIMULATORS,
    Split,
    real_split,
    simulated_split,
)
from crowdfit._compare.statistics import average_ranks, critical_difference, friedman

_GAUSSIAN_PROCESSES = ("gpc-gold", "gpc-mv", "ma-gpc", "kaar", "lkaar-gpc")
_AS_PUBLISHED = "rcdnn-paper"
_TITLES = {4: "Table 4: non-homogeneous labels", 5: "Table 5: biased-coin labels"}


def reproduce_simulated(plan: Plan) -> str:
    """Tables 4 and 5, repeat by repeat, so that an interrupted run has begun every cell."""
    runs, rows = plan.runs("simulated"), []
    sets = {name: load_uci(plan.data, name) for name in plan.uci_sets}
    for repeat in range(plan.repeats):
        print(f"Tables 4 and 5: repeat {repeat + 1} of {plan.repeats}", file=sys.stderr)
        for name, table in product(sets, SIMULATORS):
            split = cache(partial(simulated_split, *sets[name], table, repeat))
            for method in plan.methods:
                slow = name == "segmentation" and method in _GAUSSIAN_PROCESSES
                if slow and repeat >= plan.slow_repeats:
                    continue
                if method == _AS_PUBLISHED and repeat >= plan.search_repeats:
                    continue
                key = {"set": name, "repeat": repeat, "method": method}
                # A gold reference sees no simulated label, so one run serves both tables.
                labels = 0 if method in GOLD_METHODS else table
                result = runs.get(partial(_score, split, method), table=labels, **key)
                rows.append({"table": table} | key | result)
    results = pl.DataFrame(rows)
    return "\n\n".join(
        f"### {title}, {heading}\n\n{_report(results.filter(table=table), table, metric)}"
        for table, title in _TITLES.items()
        for metric, heading in (("auc", "AUC"), ("accuracy", "accuracy"))
    )


def reproduce_real(plan: Plan) -> str:
    """Table 6, which has AUC only."""
    runs, rows = plan.runs("real"), []
    for name in plan.real_sets:
        split = cache(partial(real_split, plan.data, name))
        for method in plan.methods:
            # On 1,200 features its grid has layers of 1,800 units, and takes hours.
            if (name, method) == ("polarity", _AS_PUBLISHED):
                continue
            print(f"Table 6: {method} on {name}", file=sys.stderr)
            key = {"set": name, "method": method}
            rows.append(key | runs.get(partial(_score, split, method), **key))
    return f"### Table 6: real crowds, AUC\n\n{_report(pl.DataFrame(rows), 6, 'auc')}"


def _score(split: Callable[[], Split], method: str) -> dict:
    # The split is built only if some run on it is still missing.
    return split().score(method)


def _report(results: pl.DataFrame, table: int, metric: str) -> str:
    """A cell is the mean ± standard deviation (published mean), and its count if that is low."""
    sets, methods = (
        results[key].unique(maintain_order=True).to_list() for key in ("set", "method")
    )
    scores = {
        method: [results.filter(method=method, set=name)[metric].to_numpy() for name in sets]
        for method in methods
    }
    means = {
        method: [runs.mean() if len(runs) else np.nan for runs in scores[method]]
        for method in methods
    }
    # As in the paper, RCDNN is ranked once.
    ranked = [method for method in methods if method not in (*GOLD_METHODS, _AS_PUBLISHED)]
    by_set = np.array([means[method] for method in ranked]).T
    ranks = dict(zip(ranked, average_ranks(by_set), strict=True)) if ranked else {}
    most = max(len(runs) for row in scores.values() for runs in row)
    columns = [(REAL_SETS if table == 6 else UCI_SETS).index(name) for name in sets]
    rows = []
    for method in methods:
        in_paper = "rcdnn" if method == _AS_PUBLISHED else method
        paper = np.take(PUBLISHED[table, metric].get(in_paper, np.full(8, np.nan)), columns)
        mean = np.mean(means[method])
        cells = [
            _cell(runs, printed, most) for runs, printed in zip(scores[method], paper, strict=True)
        ]
        totals = [f"**{mean:.1f}**", f"{paper.mean():.1f}", f"{mean - paper.mean():+.1f}"]
        totals.append(f"{ranks.get(method, np.nan):.1f}")
        rows.append([method.upper(), *cells, *("" if "nan" in text else text for text in totals)])
    text = markdown(["method", *sets, "mean", "paper", "gap", "rank"], rows)
    if table != 6:
        text += f"\n\nRepeats: {most}."
        if len(ranked) > 1:
            test = friedman(by_set)
            text += (
                f" Friedman's chi-square is {test.statistic:.1f} (p = {test.p_value:.2g}). Ranks "
                f"{critical_difference(*by_set.shape):.1f} apart differ by Nemenyi's test at 5%."
            )
    return text


def _cell(runs: np.ndarray, printed: float, most: int) -> str:
    if not len(runs):
        return "not run"
    text = f"{runs.mean():.1f}"
    if len(runs) > 1:
        text += f"±{runs.std(ddof=1):.1f}"
    if not np.isnan(printed):
        text += f" ({printed:.1f})"
    return text if len(runs) == most else f"{text} n={len(runs)}"
