"""Scores the default classifier with each of its parts left out in turn.

    python -m benchmarks.classifier_ablation DATA_FOLDER [--sets music wine] [--seeds 1]

True labels are for scoring and for simulating annotators. Finished runs are kept in
benchmarks/results/classifier_ablation.jsonl, so an interrupted run resumes.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.classifiers import real, run, uci
from benchmarks.reproduce.output import markdown
from benchmarks.reproduce.runs import Runs
from benchmarks.reproduce.splits import Split
from crowdfit import Annotations, simulate
from crowdfit._learn.tuning import Tuning

RESULTS = Path(__file__).parent / "results" / "classifier_ablation.jsonl"
FULL = Tuning()


def without(family: str) -> Tuning:
    return replace(FULL, families=tuple(name for name in FULL.families if name != family))


VARIANTS = {
    "everything": FULL,
    "no kernel": without("kernel"),
    "no rank-kernel": without("rank-kernel"),
    "no forest": without("forest"),
    "no network": without("annot-mix"),
    "no linear": without("linear"),
    "no regional search": replace(FULL, regional_search=False),
    "no local accuracy": replace(FULL, max_mapped_annotators=0),
    "no near-copy weights": replace(FULL, discount_copies=False),
    "no pull to equal shares": replace(FULL, shared_bias=0.0),
}


def with_copies(data: Path, name: str, seed: int) -> Split:
    """Wine's split, with three independent simulated annotators and a poor one copied 3 times."""
    split = uci(data, "wine", seed)
    y = simulate.confusion_annotators(split.train_truth, [0.8, 0.8, 0.75, 0.45], random_state=seed)
    wide = y.classes[y.label_codes].reshape(-1, 4)[:, [0, 1, 2, 3, 3, 3, 3]]
    return replace(split, y=Annotations.from_wide(wide))


def word_counts(data: Path, name: str, seed: int) -> Split:
    """Polarity as sparse TF-IDF alone, which needs no embedding model."""
    split, words = real(data, "polarity", seed), TfidfVectorizer(min_df=2, sublinear_tf=True)
    train = words.fit_transform(split.train["text"])
    return replace(split, train=train, test=words.transform(split.test["text"]))


SETS = {
    "music": real,
    "labelme": real,
    "polarity words": word_counts,
    "ionosphere": uci,
    "tic-tac-toe": uci,
    "wine": uci,
    "wine, copies": with_copies,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--results", type=Path, default=RESULTS, help="a new file runs afresh")
    options = parser.parse_args()
    runs, rows = Runs(options.results), []
    for variant, tuning in VARIANTS.items():
        rows.append([variant])
        for name in options.sets:
            print(f"{variant}: {name}", file=sys.stderr)
            scores = []
            for seed in range(options.seeds):
                compute = partial(
                    run, "auto", partial(SETS[name], options.data, name, seed), tuning
                )
                result = runs.get(compute, variant=variant, set=name, seed=seed)
                scores.append([result["accuracy"], result["auc"]])
            rows[-1].append("{:.1f} / {:.1f}".format(*np.mean(scores, axis=0)))
    print(markdown(["accuracy / AUC", *options.sets], rows))


if __name__ == "__main__":
    main()
