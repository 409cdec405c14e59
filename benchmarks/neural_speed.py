"""Times neural training beside plain PyTorch and scikit-activeml, and prints a Markdown table.

    python -m benchmarks.neural_speed DATA_FOLDER [PART ...]

Run it on an idle machine. docs/speed.md describes the method.
"""

import argparse
import math
import resource
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from sklearn.preprocessing import scale

from benchmarks.datasets import load_learning, load_uci
from benchmarks.plain_rcdnn import PlainRCDNN, wide_labels
from crowdfit import RCDNN, CrowdfitWarning, simulate
from crowdfit._learn.neural.batches import Split

GRID = list(product((0.5, 1.0, 1.5), (0.001, 0.01, 0.1)))


def seconds(work, clock):
    began = clock()
    work()
    return clock() - began


def train_batched(X, y, cells, epochs):
    model = RCDNN(epochs=epochs, input_dropout=0, warm_up=0, cv=0, random_state=0)
    model._prepare(X, y)
    model._train(X, y, Split.none(len(y), len(cells)), partial(model._plan, cells=cells))


def train_in_a_loop(X, y, cells, epochs):
    """The same layers, batch sizes and steps, one network after another."""
    defaults, rng = RCDNN(), np.random.default_rng(0)
    features, labels = torch.tensor(X, dtype=torch.float32), wide_labels(y)
    n_classes, n_annotators = len(y.classes), len(y.annotators)
    n_batches = math.ceil(len(y) / defaults._schedule(y).batch_size)
    for rho, penalty in cells:
        batches = [
            torch.from_numpy(rows)
            for _ in range(epochs)
            for rows in np.array_split(rng.permutation(len(y)), n_batches)
        ]
        widths = round(rho * max(X.shape[1], 16)), n_classes + n_annotators
        network = PlainRCDNN(X.shape[1], *widths, n_classes, n_annotators, defaults.dropout)
        network.fit(features, labels, batches, penalty, defaults.learning_rate)


def batching(data, clock):
    X, truth = load_uci(data, "pima")
    y = simulate.biased_coin(truth, simulate.clusters(X, random_state=0), random_state=0)
    X, y = scale(X[:538]), y[:538]
    for train in (train_batched, train_in_a_loop):
        train(X, y, GRID[:1], epochs=1)
    for case, cells in (
        ("8 restarts", [(1.0, 0.01)] * 8),
        ("the grid, 3 times over (a search)", GRID * 3),
        ("the grid, 10 times over", GRID * 10),
    ):
        sides = [partial(train, X, y, cells, 20) for train in (train_batched, train_in_a_loop)]
        turns = [[seconds(side, clock) for side in sides] for _ in range(5)]
        ours, theirs = np.median(turns, axis=0)
        yield f"Pima, {case}, against a loop", ours, theirs


def peer(data, clock):
    from skactiveml.classifier.multiannotator import AnnotatorLogisticRegression

    music = load_learning(data, "music")
    X, y = scale(music.train.drop("item").to_numpy().astype(float)), music.y.with_min_share(0.15)
    other = AnnotatorLogisticRegression(classes=range(10), missing_label=-1, random_state=0)
    ours = seconds(partial(RCDNN(cv=0, random_state=0).fit, X, y), clock)
    theirs = seconds(partial(other.fit, X, wide_labels(y).numpy()), clock)
    yield "Music, a default fit, against AnnotatorLogisticRegression", ours, theirs


def crowd_size(data, clock):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 20))
    times = []
    for n_annotators in (10_000, 100):
        accuracies = rng.uniform(0.5, 0.9, n_annotators)
        y = simulate.confusion_annotators(
            X[:, :3].argmax(axis=1), accuracies, labels_per_item=3, random_state=0
        )
        times.append(seconds(partial(train_batched, X, y, [(1.0, 0.01)] * 8, 3), clock))
    yield "60,000 simulated labels, 3 epochs: 10,000 annotators against 100", *times


PARTS = {"batching": batching, "peer": peer, "crowd-size": crowd_size}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    warnings.simplefilter("ignore", CrowdfitWarning)
    print("| case | crowdfit | the other | ratio | peak memory so far |\n|---|---|---|---|---|")
    for part in arguments.parts or PARTS:
        for case, ours, theirs in PARTS[part](arguments.data, clock):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            cells = (
                case,
                f"{ours:.2f} s",
                f"{theirs:.2f} s",
                f"{theirs / ours:.1f}x",
                f"{peak:.2f} GB",
            )
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
