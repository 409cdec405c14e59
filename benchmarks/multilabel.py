"""Scores the consensus of multi-label answers beside the vote, the union and Crowd-Kit.

    python -m benchmarks.multilabel DATA_FOLDER [--no-peers] [--draws N]

Every set gets the same settings. With gold, random items' true classes are given to the methods
that take any, and all methods are scored on the other items that have a truth.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import crowdfit
from crowdfit import simulate

SETS = ("sonyc", "ecg")
GOLD_ITEMS = 50
SHARES = (0.4, 0.3, 0.2, 0.1, 0.1, 0.05, 0.02, 0.02)


def indicators(labels, classes) -> np.ndarray:
    """(row, class) booleans from classes joined by bars."""
    return np.array([[str(name) in label.split("|") for name in classes] for label in labels])


def crowd_kit(y: crowdfit.Annotations) -> np.ndarray:
    """Its binary relevance: one Dawid-Skene fit for each class."""
    from crowdkit.aggregation import BinaryRelevance, DawidSkene

    frame = y.to_frame().rename({"item": "task", "annotator": "worker"}).to_pandas()
    frame["label"] = [[] if label == "[]" else label.split("|") for label in frame["label"]]
    found = BinaryRelevance(DawidSkene(n_iter=100)).fit_predict(frame)
    return indicators(map("|".join, found[y.items]), y.classes)


def without_gold(y: crowdfit.Annotations, peers: bool) -> dict[str, np.ndarray]:
    shares = crowdfit.MultiLabelAggregator("majority").fit(y).proba_
    said = {"auto": crowdfit.MultiLabelAggregator().fit(y).proba_ > 0.5}
    said |= {"vote": shares > 0.5, "union": shares > 0}
    return said | ({"Crowd-Kit": crowd_kit(y)} if peers else {})


def micro(truth: np.ndarray, predicted: np.ndarray) -> float:
    return f1_score(truth, predicted, average="micro")


def real(folder: Path, peers: bool, draws: int) -> list[dict]:
    y = crowdfit.read_annotations(folder / "labels.csv", kind="multi-label", none="none")
    gold = pl.read_csv(folder / "truth.csv", infer_schema=False)
    position = {item: row for row, item in enumerate(y.items)}
    rows = np.array([position[item] for item in gold["item"]])
    truth, said = indicators(gold["label"], y.classes), without_gold(y, peers)
    plain = {name: micro(truth, predicted[rows]) for name, predicted in said.items()}
    runs = []
    for seed in range(draws):
        given, rest = np.split(np.random.default_rng(seed).permutation(len(gold)), [GOLD_ITEMS])
        said["auto"] = crowdfit.MultiLabelAggregator().fit(y, gold[given]).proba_ > 0.5
        runs.append({name: micro(truth[rest], own[rows[rest]]) for name, own in said.items()})
    table, title = pl.DataFrame(runs), f"{folder.name}, {GOLD_ITEMS} gold items"
    return [
        {"set": folder.name, **plain},
        {"set": f"{title}, mean", **table.mean().row(0, named=True)},
        {"set": f"{title}, worst draw", **table.min().row(0, named=True)},
    ]


def simulated_crowd(truth: np.ndarray, rng: np.random.Generator) -> crowdfit.Annotations:
    """Three answers an item from 40 annotators with a long tail, a fifth of whom guess."""
    recall, false_alarm = rng.uniform(0.5, 0.95, 40), rng.uniform(0.005, 0.05, 40)
    recall[2::5] = false_alarm[2::5] = 0.25
    return simulate.multi_label_annotators(
        truth, recall, false_alarm, labels_per_item=3, tail=1, random_state=rng
    )


def simulated(peers: bool) -> dict:
    rng = np.random.default_rng(0)
    truth = rng.random((2000, len(SHARES))) < SHARES
    said = without_gold(simulated_crowd(truth, rng), peers)
    return {"set": "simulated"} | {name: micro(truth, own) for name, own in said.items()}


def classifiers() -> dict:
    """Each class is a noisy half-space of 10 features; 1,000 items train and 2,000 test."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 10))
    scores = X @ rng.normal(size=(10, len(SHARES))) + rng.normal(0, 0.5, (3000, len(SHARES)))
    truth = scores > np.diag(np.quantile(scores, 1 - np.array(SHARES), axis=0))
    y = simulated_crowd(truth[:1000], rng)

    def logistic(targets: np.ndarray) -> np.ndarray:
        models = (LogisticRegression().fit(X[:1000], column) for column in targets.T)
        return np.array([model.predict(X[1000:]) for model in models]).T

    model = crowdfit.MultiLabelClassifier(random_state=0).fit(X[:1000], y)
    said = {
        "auto": model.predict_proba(X[1000:]) > 0.5,
        "logistic on the vote": logistic(without_gold(y, False)["vote"]),
        "logistic on the truth": logistic(truth[:1000]),
    }
    return {"set": "simulated"} | {name: micro(truth[1000:], own) for name, own in said.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds multilabel/")
    parser.add_argument("--no-peers", action="store_true", help="leave Crowd-Kit out")
    parser.add_argument("--draws", type=int, default=20, help="how many draws of gold")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    peers, rows = not options.no_peers, []
    for name in SETS if options.data else ():
        rows += real(options.data / "multilabel" / name, peers, options.draws)
    with pl.Config(float_precision=3, tbl_hide_dataframe_shape=True, fmt_str_lengths=60):
        print("Micro-F1 of the consensus", pl.DataFrame([*rows, simulated(peers)]), sep="\n")
        print("Micro-F1 from features alone", pl.DataFrame([classifiers()]), sep="\n")


if __name__ == "__main__":
    main()
