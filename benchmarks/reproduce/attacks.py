"""Figures 6 and 7 of the RCDNN paper: simulated spammers and malicious annotators."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from benchmarks.datasets import load_uci
from benchmarks.reproduce.output import markdown, save_image
from benchmarks.reproduce.plan import Plan
from benchmarks.reproduce.splits import Split, simulated_split
from crowdfit import simulate

_METHODS = ("rcdnn", "ma-lfc", "lkaar-gpc")
_ADD = {"spammers": simulate.add_spammers, "malicious": simulate.add_malicious}


def reproduce_attacks(plan: Plan) -> str:
    """Add annotators to the five biased-coin ones, and follow each method's AUC."""
    methods = [method for method in _METHODS if method in plan.methods]
    if not methods:
        return ""
    features, truth = load_uci(plan.data, plan.attacked_set)
    counts = {"spammers": plan.spammers, "malicious": plan.malicious}
    runs, rows = plan.runs("attacks"), []
    for repeat in range(plan.attack_repeats):
        print(f"Figure 7: repeat {repeat + 1} of {plan.attack_repeats}", file=sys.stderr)
        clean = simulated_split(features, truth, table=5, repeat=repeat)
        for kind in _ADD:
            split = clean
            for count in sorted(counts[kind], reverse=True):
                split = _attack(clean, kind, count, larger=split)
                for method in methods:
                    key = {"set": plan.attacked_set, "kind": kind, "count": count}
                    key |= {"repeat": repeat, "method": method}
                    rows.append(key | runs.get(partial(split.score, method), **key))
    results = pl.DataFrame(rows)
    first = simulated_split(features, truth, table=5, repeat=0)
    save_image(_draw_annotators(first, counts), plan.out / "attack-annotators.png")
    save_image(_draw_curves(results, methods), plan.out / "attack-auc.png")
    tables = [
        markdown(
            [f"{kind} added", *map(str, sorted(counts[kind]))],
            [
                [method.upper(), *(f"{auc:.1f}" for auc in _curve(results, kind, method)["mean"])]
                for method in methods
            ],
        )
        for kind in _ADD
    ]
    return "\n\n".join([f"### Figure 7: mean AUC of {plan.attack_repeats} repeats", *tables])


def _attack(clean: Split, kind: str, count: int, larger: Split) -> Split:
    """The split with ``count`` more annotators, who are the first of those in ``larger``."""
    rng = np.random.default_rng([clean.seed, 7, list(_ADD).index(kind)])
    split = replace(clean, y=_ADD[kind](clean.y, clean.train_truth, count, random_state=rng))
    # An annotator's own classifier does not depend on who else is in the crowd.
    if fitted := larger.shared.get("_fit_members"):
        split.shared["_fit_members"] = tuple(part[: len(split.y.annotators)] for part in fitted)
    return split


def _curve(results: pl.DataFrame, kind: str, method: str) -> pl.DataFrame:
    auc = pl.col("auc")
    by_count = results.filter(kind=kind, method=method).group_by("count")
    return by_count.agg(mean=auc.mean(), low=auc.min(), high=auc.max()).sort("count")


def _draw_annotators(clean: Split, counts: dict[str, tuple[int, ...]]) -> Figure:
    figure = Figure(figsize=(5.2, 4.4), layout="constrained")
    axes = figure.subplots()
    n_first = len(clean.y.annotators)
    for kind, colour in zip(_ADD, ("tab:red", "tab:green"), strict=True):
        rates = _positive_rates(_attack(clean, kind, max(counts[kind]), clean))
        axes.scatter(*rates[:, n_first:], c=colour, s=14, label=kind)
    axes.scatter(*_positive_rates(clean), c="tab:blue", label="biased coin")
    axes.plot([0, 1], [0, 1], c="grey", linewidth=0.8, linestyle="--", label="chance")
    axes.set(xlabel="1 - specificity", ylabel="sensitivity", xlim=(0, 1), ylim=(0, 1))
    axes.set_title("Simulated annotators")
    axes.legend()
    return figure


def _positive_rates(split: Split) -> np.ndarray:
    """How often each annotator names the second class, on items of the first and of the second."""
    y = split.y
    positive = split.train_truth[y.item_codes] == y.classes[1]
    cells = positive * len(y.annotators) + y.annotator_codes
    return (np.bincount(cells, y.label_codes) / np.bincount(cells)).reshape(2, -1)


def _draw_curves(results: pl.DataFrame, methods: list[str]) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, kind in zip(panels, _ADD, strict=True):
        for method in methods:
            curve = _curve(results, kind, method)
            axes.plot(curve["count"], curve["mean"], marker="o", label=method.upper())
            axes.fill_between(curve["count"], curve["low"], curve["high"], alpha=0.15)
        axes.axhline(50, c="grey", linewidth=0.8, linestyle="--")
        axes.set(xlabel=f"{kind} added", ylim=(0, 100))
        axes.locator_params(axis="x", integer=True)
    panels[0].set_ylabel("test AUC: mean and range")
    panels[0].legend(loc="lower left")
    return figure
