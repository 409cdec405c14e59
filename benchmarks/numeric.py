"""Scores the consensus of numbers beside the mean, the median and Crowd-Kit.

    python -m benchmarks.numeric DATA_FOLDER [--no-peers] [--speed]

No method sees gold on the real sets. Crowd-Kit has no aggregator for numbers, so it is given them
as classes (MajorityVote) and as embeddings of one dimension (RASA). ``--speed`` times the whole
command on ten million labels instead; run that on an idle machine.
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import crowdfit
from benchmarks import speed
from crowdfit import simulate

METHODS = ("auto", "gaussian", "mean", "median")
SETS = ("numeric/movies", "numeric/affect", "numeric/meals", "numeric/wordsim")
GRADED_SETS = (
    *("ordinal/nyt", "ordinal/art", "ordinal/summeval_llm", "ordinal/cebab_llm"),
    *("crowd/web", "crowd/llmjudge"),
)
SIMULATED_ITEMS = 5000


class Design(NamedTuple):
    items: int
    annotators: int
    per_item: int
    tail: float = 0
    typos: float = 0
    gold: int = 0


DESIGNS = {
    "5 labels, 30 annotators": Design(1000, 30, 5),
    "2 labels, 30 annotators": Design(1000, 30, 2),
    "3 labels, 300 annotators": Design(500, 300, 3),
    "a long tail": Design(1000, 200, 4, tail=1.2),
    "a panel of 3": Design(300, 3, 3),
    "a panel of 5, 30 items": Design(30, 5, 5),
    "2% typos": Design(1000, 30, 5, typos=0.02),
    "a shared scale, 40 gold": Design(500, 20, 4, gold=40),
}


def rmse(values: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean((values - truth) ** 2)))


def coverage(model: crowdfit.NumericAggregator, truth: np.ndarray) -> float:
    low, high = model.intervals_.T
    return 100 * float(np.mean(((low <= truth) & (truth <= high))[~np.isnan(truth)]))


def peers(y: crowdfit.Annotations) -> dict[str, np.ndarray]:
    from crowdkit.aggregation import RASA, MajorityVote

    frame = y.to_frame().to_pandas().set_axis(["task", "worker", "label"], axis=1)
    embedded = frame.assign(output=frame["label"], embedding=list(frame[["label"]].to_numpy()))
    centres = RASA().fit(embedded).aggregated_embeddings_[y.items]
    vote = MajorityVote().fit_predict(frame)[y.items].to_numpy()
    return {"Crowd-Kit RASA": np.concatenate(centres.to_list()), "Crowd-Kit vote": vote}


def cases(data: Path, paths: tuple[str, ...]) -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame]]:
    for folder in (data / path for path in paths):
        names = ("labels.csv", "truth.csv")
        yield folder.name, *(pl.read_csv(folder / name, infer_schema_length=None) for name in names)


def questions(data: Path) -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame]]:
    ((_, labels, truth),) = cases(data, ("numeric/affect",))
    items = pl.read_csv(data / "numeric/affect/items.csv")
    for (name,), own in items.group_by(items.columns[-1], maintain_order=True):
        yield f"affect: {name}", labels.join(own, on="item", how="semi"), truth


def real(name: str, labels: pl.DataFrame, truth: pl.DataFrame, with_peers: bool) -> dict:
    y = crowdfit.Annotations.from_frame(labels, kind="numeric", repeats="all")
    joined = pl.DataFrame({"item": y.items}).join(truth, "item", "left", maintain_order="left")
    true = joined["label"].cast(float).to_numpy()
    models = {method: crowdfit.NumericAggregator(method).fit(y) for method in METHODS}
    answers = {method: model.labels_ for method, model in models.items()}
    answers |= peers(y) if with_peers else {}
    errors = {method: rmse(values, true) for method, values in answers.items()}
    ratio, covered = errors["auto"] / errors["mean"], coverage(models["auto"], true)
    return {"set": name, **errors, "auto / mean": ratio, "covered %": covered}


def simulated(name: str, design: Design) -> dict:
    runs = []
    for seed in range(SIMULATED_ITEMS // design.items):
        rng = np.random.default_rng([1, seed])
        truth = rng.normal(50, 15, design.items)
        bias, noise = (
            rng.normal(0, 4, design.annotators),
            rng.lognormal(1.4, 0.5, design.annotators),
        )
        y = simulate.numeric_annotators(
            1.3 * truth + 10 if design.gold else truth,
            noise,
            bias - bias.mean(),
            typos=design.typos,
            labels_per_item=design.per_item,
            tail=design.tail,
            random_state=rng,
        )
        gold = dict(enumerate(truth[: design.gold])) or None
        truth[: design.gold] = np.nan
        models = {method: crowdfit.NumericAggregator(method).fit(y, gold) for method in METHODS}
        errors = {method: rmse(model.labels_, truth) for method, model in models.items()}
        runs.append(errors | {"covered %": coverage(models["auto"], truth)})
    return {"design": name} | pl.DataFrame(runs).mean().row(0, named=True)


def write_twins(folder: Path, n_labels: int) -> None:
    """One layout, as CSV files of five classes, of ratings and of numbers that all differ."""
    rng, n_annotators = np.random.default_rng(0), max(n_labels // 1000, 10)
    truth, noise = rng.normal(50, 15, n_labels // 5), rng.uniform(2, 10, n_annotators)
    bias = rng.normal(0, 4, n_annotators)
    y = simulate.numeric_annotators(truth, noise, bias, labels_per_item=5, random_state=rng)
    frame, label = y.to_frame().sample(fraction=1, shuffle=True, seed=0), pl.col("label")
    frame.with_columns((label // 20).clip(0, 4).cast(int)).write_csv(folder / "classes.csv")
    frame.with_columns(label.round().cast(int)).write_csv(folder / "ratings.csv")
    frame.write_csv(folder / "floats.csv")


def timed(n_labels: int) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        speed.apart(write_twins, scratch, n_labels)
        classes = speed.aggregate(scratch, scratch / "classes.csv", runs=2)
        yield {"labels": "classes", "aggregate": speed.cell(classes), "time over classes": 1.0}
        for file in ("ratings", "floats"):
            trial = speed.aggregate(scratch, scratch / f"{file}.csv", "--kind", "numeric", runs=2)
            ratio = trial.seconds / classes.seconds
            yield {"labels": file, "aggregate": speed.cell(trial), "time over classes": ratio}


def report(title: str, rows: list[dict]) -> None:
    style = {"tbl_formatting": "MARKDOWN", "tbl_hide_column_data_types": True}
    with pl.Config(**style, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(f"\n{title}\n{pl.DataFrame(rows)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds numeric/")
    parser.add_argument("--no-peers", action="store_true", help="leave Crowd-Kit out")
    parser.add_argument("--speed", action="store_true", help="only time the whole command")
    parser.add_argument("--labels", type=int, default=10_000_000, help="how many, for --speed")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.speed:
        report(f"{options.labels:,} simulated labels", list(timed(options.labels)))
        return
    if data := options.data:
        report("RMSE", [real(*case, not options.no_peers) for case in cases(data, SETS)])
        others = [*questions(data), *cases(data, GRADED_SETS)]
        report("RMSE on single questions, and on grades", [real(*case, False) for case in others])
    report("RMSE on simulated crowds", [simulated(*design) for design in DESIGNS.items()])


if __name__ == "__main__":
    main()
