"""The study of Kumar & Narayanan 2014, on real crowds other than theirs."""

import warnings
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import crowdfit
from benchmarks.datasets import Crowd, human_sets, load_crowd
from benchmarks.reproduce.output import markdown, save_image
from benchmarks.reproduce.plan import Plan
from benchmarks.reproduce.runs import Runs

_SCORES = {"f1_weighted": "weighted F1", "f1_macro": "unweighted F1"}
_SMOOTHING = {1: "Laplace smoothing", "crowd": "crowd smoothing"}
_PAPER = {"max_annotators": 8, "smoothing": 1}


def reproduce_noisy_channel(plan: Plan) -> str:
    """Labels per annotator, F1 against the number of channels M, and the two starts."""
    crowds = {name: load_crowd(plan.data, name) for name in plan.crowds or human_sets(plan.data)}
    scores = partial(_scores, plan.runs("noisy-channel"), crowds)
    vote = scores(None)
    starts = [
        scores(_PAPER | {"init": "random", "random_state": seed})
        for seed in range(plan.random_starts)
    ]
    sizes = [*plan.pool_sizes, None]
    curves = {
        name: np.mean([scores({"max_annotators": size, "smoothing": kind}) for size in sizes], 1)
        for kind, name in _SMOOTHING.items()
    }
    save_image(_draw_workloads(crowds), plan.out / "labels-per-annotator.png")
    save_image(_draw_curves(sizes, curves, vote.mean(axis=0)), plan.out / "f1-against-m.png")

    columns = {
        "majority vote": vote,
        "M = 8, random start": np.mean(starts, axis=0),
        "M = 8, majority start": scores(_PAPER),
        "no pooling, majority start": scores(_PAPER | {"max_annotators": None}),
    }
    cells = np.stack(list(columns.values()), axis=1)
    rows = [
        [name, *(f"{weighted:.1f} / {unweighted:.1f}" for weighted, unweighted in row)]
        for name, row in zip([*crowds, "**mean**"], [*cells, cells.mean(axis=0)], strict=True)
    ]
    title = "### Noisy-channel EM with Laplace smoothing: weighted / unweighted F1"
    return f"{title}\n\n{markdown(['crowd', *columns], rows)}"


def _scores(runs: Runs, crowds: dict[str, Crowd], settings: dict | None) -> np.ndarray:
    """(crowd, score) for Dawid-Skene with ``settings``, or for the vote if they are None."""
    results = [
        runs.get(partial(_score, crowd, settings), crowd=name, settings=settings)
        for name, crowd in crowds.items()
    ]
    return np.array([[result[score] for score in _SCORES] for result in results])


def _score(crowd: Crowd, settings: dict | None) -> dict:
    model = crowdfit.MajorityVote() if settings is None else crowdfit.DawidSkene(**settings)
    with warnings.catch_warnings(action="ignore", category=crowdfit.CrowdfitWarning):
        scores = crowd.score(model.fit(crowd.y).proba_)
    return {name: 100 * scores[name] for name in _SCORES}


def _draw_workloads(crowds: dict[str, Crowd]) -> Figure:
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes = figure.subplots()
    for place, (name, crowd) in enumerate(crowds.items()):
        counts = np.sort(crowd.y.labels_per_annotator())[::-1]
        style = "-" if place < 10 else "--"
        axes.loglog(np.arange(1, len(counts) + 1), counts, linestyle=style, label=name)
    axes.set(xlabel="annotator, busiest first", ylabel="labels")
    figure.legend(loc="outside right center", frameon=False, fontsize="small")
    return figure


def _draw_curves(sizes: list, curves: dict[str, np.ndarray], vote: np.ndarray) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, 2)
    for score, (axes, title) in enumerate(zip(panels, _SCORES.values(), strict=True)):
        for name, curve in curves.items():
            axes.plot(curve[:, score], marker="o", label=name)
        axes.axhline(vote[score], c="grey", linestyle="--", label="majority vote")
        axes.set_xticks(range(len(sizes)), [str(size or "all") for size in sizes])
        axes.set(xlabel="M, the number of channels", ylabel=f"mean {title}")
    panels[0].legend()
    return figure
