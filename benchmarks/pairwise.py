"""Rankings from comparisons, beside Crowd-Kit and evalica: accuracy, coverage and speed.

python -m benchmarks.pairwise accuracy DATA
python -m benchmarks.pairwise coverage
python -m benchmarks.pairwise speed
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import kendalltau

import crowdfit
from crowdfit import simulate

SETS = ("reading", "population", "melody", "llmfao")
# Items, comparisons, annotators' reliability, the spread of their side biases, and the tie rate.
CROWDS = {
    "equal judges": (30, 3000, [1.0] * 10, 0.0, 0.0),
    "ties and side biases": (30, 3000, [1.0] * 10, 0.7, 0.3),
    "a third guess, one is reversed": (30, 3000, [1.0] * 7 + [0.0] * 4 + [-1.0], 0.3, 0.0),
    "unequal judges": (30, 3000, np.linspace(0.4, 1.6, 12), 0.3, 0.1),
    "300 judges, 10 comparisons each": (50, 3000, [1.0] * 300, 0.3, 0.1),
    "200 items, 10 comparisons each": (200, 1000, [1.0] * 20, 0.3, 0.1),
    "the same, and 8 of 20 guess": (200, 1000, [1.0] * 12 + [0.0] * 8, 0.3, 0.1),
    "2,000 items": (2000, 40_000, [1.0] * 50, 0.3, 0.1),
}
ITEMS_PER_CROWD = 3000


def crowd_kit_frame(frame: pl.DataFrame):
    """Crowd-Kit has no ties, so they are left out."""
    decided = frame.filter(pl.col("label") != "tie").cast({"label": pl.Int64})
    return decided.rename({"annotator": "worker"}).to_pandas()


def evalica_arguments(frame: pl.DataFrame) -> tuple:
    """The left items, the right items and the winners, as evalica takes them."""
    from evalica import Winner

    rows = frame.select(pl.col("left").cast(pl.String), "label").iter_rows()
    winners = [Winner.Draw if b == "tie" else Winner.X if a == b else Winner.Y for a, b in rows]
    return frame["left"].to_list(), frame["right"].to_list(), winners


def rankers() -> dict[str, Callable[[pl.DataFrame], dict]]:
    """Each method at its defaults, as a function from a frame to scores by item."""
    import evalica
    from crowdkit.aggregation import BradleyTerry, NoisyBradleyTerry

    def ours(model):
        return lambda frame: dict(model.fit(frame).consensus_.select("item", "score").rows())

    def theirs(model):
        return lambda frame: model.fit_predict(crowd_kit_frame(frame)).to_dict()

    return {
        "crowdfit auto": ours(crowdfit.AutoRanker()),
        "crowdfit bradley-terry": ours(crowdfit.BradleyTerry()),
        "Crowd-Kit noisy Bradley-Terry": theirs(NoisyBradleyTerry()),
        "Crowd-Kit Bradley-Terry": theirs(BradleyTerry(n_iter=100)),
        "evalica Bradley-Terry": lambda frame: evalica.bradley_terry(
            *evalica_arguments(frame)
        ).scores.to_dict(),
    }


def mean_tau(scores: dict, folder: Path) -> float:
    """Kendall's tau-b, averaged over the groups if the set has groups that never meet."""
    truth = pl.read_csv(folder / "truth.csv").with_columns(group=0)
    if (folder / "items.csv").exists():
        truth = truth.drop("group").join(pl.read_csv(folder / "items.csv"), on="item")
    middle = np.median(list(scores.values()))  # for an item that a method leaves out
    taus = [
        kendalltau([scores.get(item, middle) for item in group["item"]], group["score"])[0]
        for group in truth.partition_by("group")
    ]
    return float(np.mean(taus))


def accuracy(data: Path) -> None:
    """Print each method's tau on the four real sets."""
    print(f"| Method | {' | '.join(SETS)} | Mean |")
    folders = [data / "pairwise" / name for name in SETS]
    frames = [pl.read_csv(f / "labels.csv", schema_overrides={"label": pl.String}) for f in folders]
    for name, rank in rankers().items():
        taus = [mean_tau(rank(frame), f) for frame, f in zip(frames, folders, strict=True)]
        print(f"| {name} | {' | '.join(f'{tau:.3f}' for tau in taus)} | {np.mean(taus):.4f} |")


def coverage() -> None:
    """Print how often the 95% intervals hold the true score, less the mean of its group."""
    print("| Simulated crowd | auto | bradley-terry |")
    for name, (n_items, n_comparisons, reliability, spread, ties) in CROWDS.items():
        rng, hits = np.random.default_rng(0), {crowdfit.AutoRanker: [], crowdfit.BradleyTerry: []}
        for _ in range(-(-ITEMS_PER_CROWD // n_items)):
            truth, bias = rng.normal(size=n_items), rng.normal(0, spread, len(reliability))
            pairs = simulate.pairwise_annotators(
                truth, reliability, n_comparisons, side_bias=bias, tie_rate=ties, random_state=rng
            )
            for method, found in hits.items():
                table = method().fit(pairs).consensus_.with_columns(truth=truth[pairs.items])
                centred = pl.col("truth") - pl.mean("truth").over("group")
                found += table.select(centred.is_between("low", "high")).to_series().to_list()
        print(f"| {name} | {' | '.join(f'{np.mean(found):.1%}' for found in hits.values())} |")


def timing_frame(n_comparisons: int, n_items: int) -> pl.DataFrame:
    """Simulated comparisons without ties, by 200 annotators of whom a fifth guess."""
    truth = np.random.default_rng(0).normal(size=n_items)
    crowd = [1.0] * 160 + [0.0] * 40
    return simulate.pairwise_annotators(truth, crowd, n_comparisons, random_state=0).to_frame()


def speed(n_items: int, clock: Callable[[], float]) -> None:
    """Print the two races. Each side starts from a table in the form that it takes."""
    import evalica
    from crowdkit.aggregation import BradleyTerry, NoisyBradleyTerry

    def seconds(work: Callable[[], object], turns: int = 3) -> float:
        times = []
        for _ in range(turns):
            start = clock()
            work()
            times.append(clock() - start)
        return float(np.median(times))

    def race(method: type, table, peers: dict[str, float]) -> None:
        ours = seconds(lambda: method().fit(table).scores_)
        whole = seconds(lambda: method().fit(table).consensus_)
        print(f"{method.__name__} on {len(table):,} comparisons of {n_items:,} items")
        print(f"  crowdfit: {ours:.3f} s, or {whole:.3f} s with intervals, which no peer gives")
        for name, theirs in peers.items():
            print(f"  {name}: {theirs:.3f} s, {theirs / ours:.1f} times as long")

    small = crowd_kit_frame(timing_frame(100_000, n_items))
    noisy = seconds(lambda: NoisyBradleyTerry().fit(small), turns=1)
    race(crowdfit.AutoRanker, small, {"Crowd-Kit's noisy model": noisy})
    frame = timing_frame(1_000_000, n_items)
    large, arguments = crowd_kit_frame(frame), evalica_arguments(frame)
    peers = {
        "Crowd-Kit": seconds(lambda: BradleyTerry(n_iter=100).fit(large)),
        "evalica": seconds(lambda: evalica.bradley_terry(*arguments)),
    }
    race(crowdfit.BradleyTerry, large, peers)


def main() -> None:
    """Run one part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("accuracy").add_argument("data", type=Path)
    parts.add_parser("coverage")
    timed = parts.add_parser("speed")
    timed.add_argument("--items", type=int, default=1000)
    timed.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", crowdfit.CrowdfitWarning)
    if arguments.part == "accuracy":
        accuracy(arguments.data)
    elif arguments.part == "coverage":
        coverage()
    else:
        speed(arguments.items, time.process_time if arguments.cpu_time else time.perf_counter)


if __name__ == "__main__":
    main()
