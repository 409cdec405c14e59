"""Scores the default classifier beside scikit-activeml, CROWDLAB and training on the vote.

    python -m benchmarks.classifiers DATA_FOLDER [--parts real uci] [--methods auto] [--seeds 3]

True labels are for scoring. Only the gold-trained SVM, and the ten gold items of one Pima row,
see any in training. Finished runs are kept in benchmarks/results/classifiers.jsonl.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn import datasets
from sklearn.preprocessing import StandardScaler

import crowdfit
from benchmarks.classifier_peers import PEERS, svm
from benchmarks.datasets import UCI_SETS, load_learning, load_uci
from benchmarks.reproduce.output import markdown
from benchmarks.reproduce.runs import Runs
from benchmarks.reproduce.splits import Split, simulated_split, split_rows
from crowdfit import simulate
from crowdfit._features.embedding import embed_texts
from crowdfit._learn.tuning import Tuning

RESULTS = Path(__file__).parent / "results" / "classifiers.jsonl"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
METHODS = ("auto", "em", *PEERS, "gold-svm")
CROWDFIT = {"auto": "AutoClassifier", "em": "EMClassifier"}
TABLES = {
    "digits": partial(datasets.load_digits, return_X_y=True),
    "cancer": partial(datasets.load_breast_cancer, return_X_y=True),
    "skewed": partial(
        datasets.make_classification,
        1000,
        12,
        n_informative=6,
        n_classes=4,
        weights=[0.5, 0.25, 0.15],
        class_sep=1.5,
        random_state=0,
    ),
    "100k": partial(
        datasets.make_classification, 143_000, 30, n_informative=10, n_classes=4, random_state=0
    ),
}


def real(data: Path, name: str, seed: int) -> Split:
    """A fixed split with all of its annotators."""
    return Split(*_real_parts(data, name), seed)


@cache
def _real_parts(data: Path, name: str) -> tuple:
    learning = load_learning(data, name)
    train, test = learning.train.drop("item"), learning.test.drop("item")
    if "text" not in train.columns:
        train, test = train.to_numpy(), test.to_numpy()
    return train, learning.y, learning.train_truth, test, learning.test_truth


def uci(data: Path, name: str, seed: int) -> Split:
    """A 70/30 split with the biased coin of the RCDNN paper, on clusters of z-scored features."""
    return simulated_split(*load_uci(data, name), table=5, repeat=seed)


def attacked(data: Path, name: str, seed: int) -> Split:
    """Pima's split, with more annotators."""
    split, rng = uci(data, "pima", seed), np.random.default_rng([seed, 7])
    if name == "65 spammers":
        y = simulate.add_spammers(split.y, split.train_truth, 65, random_state=rng)
    else:
        y = simulate.add_malicious(split.y, split.train_truth, 20, random_state=rng)
    if name.endswith("10 gold"):
        rows = rng.choice(len(y), 10, replace=False)
        y = y.with_gold(dict(zip(y.items[rows], split.train_truth[rows], strict=True)))
    return replace(split, y=y)


def other(data: Path, name: str, seed: int) -> Split:
    """A table from scikit-learn, with another kind of simulated crowd."""
    table, crowd = name.split(", ")
    features, truth = TABLES[table]()
    rng, n_classes = np.random.default_rng([seed, 8]), truth.max() + 1
    if crowd == "confusion":
        skill = np.array([0.85, 0.6, 0.4, 0.3, 0.3, 0.2, 0.1])[:, None, None]
        habits = rng.dirichlet(np.full(n_classes, 0.3), (len(skill), n_classes))
        matrices = skill * np.eye(n_classes) + (1 - skill) * habits
        y = simulate.confusion_annotators(truth, matrices, labels_per_item=4, random_state=rng)
    elif crowd == "long tail":
        skill = np.where(rng.random(100) < 0.5, 1 / n_classes, rng.uniform(0.7, 0.95, 100))
        y = simulate.confusion_annotators(truth, skill, labels_per_item=3, tail=1, random_state=rng)
    else:
        depth = StandardScaler().fit_transform(features) @ rng.normal(size=(features.shape[1], 5))
        expertise = expit(4 * (depth / depth.std(axis=0) - 0.3))
        errors = (1 - expertise) * (1 - 0.8 / n_classes) + expertise * 0.03
        y = simulate.biased_coin(truth, np.arange(len(truth)), errors, random_state=rng)
    train, test = split_rows(len(truth), seed)
    return Split(features[train], y[train], truth[train], features[test], truth[test], seed)


PARTS: dict[str, tuple[Callable[[Path, str, int], Split], tuple[str, ...]]] = {
    "real": (real, ("music", "labelme", "polarity")),
    "uci": (uci, UCI_SETS),
    "pima": (attacked, ("65 spammers", "20 malicious", "20 malicious, 10 gold")),
    "other": (other, ("digits, long tail", "cancer, half-spaces", "skewed, confusion")),
    "large": (other, ("100k, long tail",)),
}
# The kernel SVMs would take hours on the large table.
USUAL_PARTS = [part for part in PARTS if part != "large"]


def run(method: str, make_split: Callable[[], Split], tuning: Tuning | None = None) -> dict:
    """Train one method and score it on the test items."""
    split = make_split()
    has_text, notes = isinstance(split.train, pl.DataFrame), {}
    with warnings.catch_warnings(action="ignore"):
        if method in CROWDFIT:
            model = getattr(crowdfit, CROWDFIT[method])(random_state=split.seed)
            model._tuning = tuning or model._tuning
            text = {"text": "text", "embed": EMBEDDER} if has_text else {}
            proba = model.fit(split.train, split.y, **text).predict_proba(split.test)
            notes = {"ambiguous": model._summary()["ambiguous"]}
        else:
            train, test = _plain_features(split.train, split.test)
            if method == "gold-svm":
                proba = svm(train, split.train_truth, test)
            else:
                proba = PEERS[method](train, split.y, test, split.seed)
    scores = crowdfit.evaluate(split.test_truth, proba, split.y.classes)
    percent = {name: 100 * scores[name] for name in ("accuracy", "auc", "ece")}
    return percent | notes


def _plain_features(train: np.ndarray | pl.DataFrame, test: np.ndarray | pl.DataFrame) -> list:
    """For the peers: z-scored columns, or the embedding of the text."""
    if isinstance(train, pl.DataFrame):
        return [
            embed_texts(EMBEDDER, table["text"].to_list()).astype(float) for table in (train, test)
        ]
    scaler = StandardScaler().fit(train)
    return [scaler.transform(train), scaler.transform(test)]


def report(results: pl.DataFrame) -> str:
    """Mean accuracy / AUC by set and method, and then more about the default."""
    sets, sections = results["set"].unique(maintain_order=True).to_list(), []
    views = {name: results.filter(set=name) for name in sets}
    if results["part"][0] == "uci":
        views["mean"] = results
    methods = results["method"].unique(maintain_order=True).to_list()
    rows = [
        [method, *(_means(view.filter(method=method)) for view in views.values())]
        for method in methods
    ]
    if results["part"][0] == "other" and {"auto", "vote-svm", "gold-svm"} <= set(methods):
        rows.append(["gap closed by auto", *map(_gap_closed, views.values())])
    sections.append(markdown(["accuracy / AUC", *views], rows))
    if "auto" in methods:
        by_set = results.filter(method="auto").group_by("set", maintain_order=True)
        details = by_set.agg(
            pl.col("accuracy").min().alias("lowest accuracy"),
            pl.col("auc").min().alias("lowest AUC"),
            pl.col("ece").mean().alias("ECE"),
            pl.col("ambiguous").sum().alias("mirror warnings"),
            pl.col("cpu_s").mean().alias("CPU seconds"),
        )
        rows = [[name, *(str(round(value, 1)) for value in rest)] for name, *rest in details.rows()]
        sections.append(markdown(["auto", *details.columns[1:]], rows))
    return "\n\n".join(sections)


def _means(runs: pl.DataFrame) -> str:
    return f"{runs['accuracy'].mean():.1f} / {runs['auc'].mean():.1f}"


def _gap_closed(runs: pl.DataFrame) -> str:
    """The share of the way from the vote-trained SVM's accuracy to the gold-trained one's."""
    auto, vote, gold = (
        runs.filter(method=method)["accuracy"].mean() for method in ("auto", "vote-svm", "gold-svm")
    )
    return f"{(auto - vote) / (gold - vote):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=USUAL_PARTS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--sets", nargs="+", help="only the sets with these names")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--results", type=Path, default=RESULTS, help="a new file runs afresh")
    options = parser.parse_args()
    runs = Runs(options.results)
    for part in options.parts:
        make_split, sets = PARTS[part]
        rows = []
        for name in (name for name in sets if name in (options.sets or sets)):
            for method in options.methods:
                print(f"{name}: {method}", file=sys.stderr)
                for seed in range(options.seeds):
                    key = {"part": part, "set": name, "method": method, "seed": seed}
                    compute = partial(run, method, partial(make_split, options.data, name, seed))
                    rows.append(key | runs.get(compute, **key))
        if rows:
            print(f"## {part}\n\n{report(pl.DataFrame(rows, infer_schema_length=None))}\n")


if __name__ == "__main__":
    main()
