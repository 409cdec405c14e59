"""How often the estimates' intervals hold, how wide they are, and how good a panel is.

Each draw gives 200 random items their true label as gold. The other true labels only score.

    python -m benchmarks.estimates shares DATA --draws 1000
    python -m benchmarks.estimates accuracy DATA --draws 200
    python -m benchmarks.estimates panel DATA --draws 50
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import crowdfit
from benchmarks.datasets import load_crowd
from crowdfit._checks.gold_sample import gold_sample
from crowdfit._estimate.classes import class_shares, consensus_accuracy
from crowdfit._estimate.cross_fit import fit_default, fit_without_gold
from crowdfit._estimate.panel_search import vote
from crowdfit._labels.annotations import keep_annotators
from crowdfit._metrics.intervals import wilson

# Every set that has at least 800 items, and true labels for nearly all of them.
SETS = (
    *("amazon_isbook", "labelme", "llmjudge", "mozafari", "polarity"),
    *("product", "reuters", "rte", "web", "zencrowd"),
)
GOLD = 200


def load(data: Path, name: str) -> tuple[crowdfit.Annotations, np.ndarray]:
    """The items that have a true label, and its position among the classes."""
    crowd = load_crowd(data, name)
    return crowd.y[crowd.rows], np.searchsorted(crowd.y.classes, crowd.truth)


def with_random_gold(y, truth, draws: int) -> Iterator[crowdfit.Annotations]:
    """``y`` with each draw's gold."""
    for seed in range(draws):
        rows = np.random.default_rng(seed).choice(len(y), GOLD, replace=False)
        yield y.with_gold(pl.DataFrame({"item": y.items[rows], "label": y.classes[truth[rows]]}))


def holds(low, high, value) -> float:
    """The share of intervals that hold their value."""
    return float(np.mean((low - 1e-12 <= value) & (value <= high + 1e-12)))


def shares(y, truth, draws: int) -> Iterator[dict]:
    """Shares need only the fit without gold, so a draw costs little. A doubted one is a miss."""
    blind, true = fit_without_gold(y).proba_, np.bincount(truth) / len(y)
    for known in with_random_gold(y, truth, draws):
        sample = gold_sample(known)
        _, low, high = class_shares(known, sample, blind)
        seen = np.bincount(truth[sample.rows], minlength=len(true)) / GOLD
        alone = np.ptp(wilson(seen, np.array(GOLD / (1 - GOLD / len(y)))), axis=0)
        yield {
            "coverage": holds(low, high, true) * (not sample.fault),
            "width": (high - low).mean(),
            "against_gold_alone": (high - low).sum() / alone.sum(),
            "taken_for_hand_picked": bool(sample.fault),
        }


def accuracy(y, truth, draws: int) -> Iterator[dict]:
    """The consensus is fitted with each draw's gold, and graded as ``estimate`` grades it."""
    blind, who = fit_without_gold(y).proba_, y.annotator_codes
    right = np.bincount(who, y.label_codes == truth[y.item_codes], len(y.annotators))
    given = np.maximum(y.labels_per_annotator(), 1)
    true = pl.DataFrame({"annotator": y.annotators, "true": right / given})
    for known in with_random_gold(y, truth, draws):
        model, sample = fit_default(known), gold_sample(known)
        _, low, high = consensus_accuracy(known, sample, blind, model.proba_, fit_default)
        covered = holds(low, high, np.mean(model.proba_.argmax(axis=1) == truth))
        people = crowdfit.audit(model, known).annotators.filter(pl.col("labels") > 0)
        ends = people.join(true, on="annotator").select("accuracy_low", "accuracy_high", "true")
        yield {
            "coverage": covered * (not sample.fault),
            "width": (high - low).item(),
            "annotators_coverage": holds(*ends.to_numpy().T) * (not sample.fault),
        }


def panel(y, truth, draws: int) -> Iterator[dict]:
    """Accuracy on the items without gold: of everyone, and of the panel by vote and by a fit."""
    labels = np.full((len(y), len(y.annotators)), -1)
    labels[y.item_codes, y.annotator_codes] = y.label_codes
    for known in with_random_gold(y, truth, draws):
        members = np.searchsorted(y.annotators, crowdfit.panel(known).annotators).tolist()
        few = keep_annotators(known, np.isin(np.arange(len(y.annotators)), members), "not kept")
        answers = [fit_default(one).proba_.argmax(axis=1) for one in (known, few)]
        answers.append(vote(labels, members, len(y.classes)))
        everyone, fitted, voted = (np.mean((one == truth)[known.gold_codes < 0]) for one in answers)
        yield {
            "size": len(members),
            "all": everyone,
            "panel_vote": voted,
            "panel_fitted": fitted,
            "at_most_five": len(members) <= 5,
            "within_a_point": voted >= everyone - 0.01,
        }


def main() -> None:
    """Print each set's means over the draws, and their mean."""
    parts = {part.__name__: part for part in (shares, accuracy, panel)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--sets", nargs="+")
    args = parser.parse_args()
    warnings.simplefilter("ignore", crowdfit.CrowdfitWarning)
    means = {}
    for name in args.sets or (["llmjudge"] if args.part == "panel" else SETS):
        means[name] = pl.DataFrame(parts[args.part](*load(args.data, name), args.draws)).mean()
        report(name, means[name])
    report("mean", pl.concat(means.values()).mean())


def report(name: str, means: pl.DataFrame) -> None:
    """Print one row."""
    figures = (f"{key} {value:.4f}" for key, value in means.row(0, named=True).items())
    print(f"{name:<14}", *figures, sep="  ", flush=True)


if __name__ == "__main__":
    main()
