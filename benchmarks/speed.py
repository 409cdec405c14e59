"""Times crowdfit beside Crowd-Kit on simulated crowds, and prints a Markdown table.

    python -m benchmarks.speed [PART ...] [--big]

Run it on an idle machine. docs/speed.md describes the method.
"""

import argparse
import math
import multiprocessing
import shutil
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks import speed_trials as trials
from benchmarks.speed_trials import Crowd, Trial

MILLION = 1_000_000
TWENTY_ROUNDS = {"max_iter": 20, "tol": 0}
CROWD_KIT_SCRIPT = """
import sys, pandas
from crowdkit.aggregation import DawidSkene
DawidSkene().fit_predict(pandas.read_csv(sys.argv[1])).to_csv(sys.argv[2])
"""


def apart(function, *arguments):
    """Call ``function`` in a fresh process, so that its imports and its memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def simulated(scratch: Path, *sizes: int) -> Crowd:
    crowd = Crowd(scratch / "-".join(map(str, sizes)), *sizes)
    if not crowd.folder.exists():
        apart(trials.write_crowd, crowd)
    return crowd


def cell(trial: Trial) -> str:
    accuracy = "" if trial.accuracy is None else f", {trial.accuracy:.2%} right"
    return (
        f"{trial.seconds:,.{3 if trial.seconds < 1 else 1}f} s, {size(trial.peak_bytes)}{accuracy}"
    )


def size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:.2f} GB"


def versus(case: str, ours: Trial, theirs: Trial, target: str):
    return case, cell(ours), cell(theirs), f"{theirs.seconds / ours.seconds:,.1f}x", target


def dawid_skene(scratch: Path):
    crowd = simulated(scratch, MILLION)
    # Crowd-Kit stops at any round that gains less than tol.
    peer = {"n_iter": 20, "tol": -math.inf}
    for ids, text_ids in (("integer", False), ("text", True)):
        ours = apart(trials.fit_crowdfit, crowd, "DawidSkene", TWENTY_ROUNDS, text_ids)
        theirs = apart(trials.fit_crowd_kit, crowd, "DawidSkene", peer, text_ids)
        yield versus(f"Dawid-Skene, 20 rounds, 1M labels, {ids} ids", ours, theirs, "85x")
        first = ours.first_seconds
        ratio = f"{theirs.seconds / first:.1f}x"
        yield "The same, as the first fit of a process", f"{first:.3f} s", "", ratio, ""


def by_default(scratch: Path, name: str, n_labels: int):
    crowd = simulated(scratch, n_labels, n_labels // 200)
    ours, theirs = (
        apart(fit, crowd, name, {}) for fit in (trials.fit_crowdfit, trials.fit_crowd_kit)
    )
    yield versus(f"{name}, default settings, {n_labels:,} labels", ours, theirs, "50x, as accurate")


def scaling(scratch: Path):
    small, large = (
        apart(trials.fit_crowdfit, simulated(scratch, n_labels), "DawidSkene", TWENTY_ROUNDS)
        for n_labels in (MILLION, 10 * MILLION)
    )
    times = f"{small.seconds:.3f} s to {large.seconds:.2f} s"
    ratio = f"{large.seconds / small.seconds:.1f}x"
    yield "Time from 1M to 10M labels", times, "", ratio, "at most 12x"
    added = f"{size(small.added_bytes)} to {size(large.added_bytes)}"
    ratio = f"{large.added_bytes / small.added_bytes:.1f}x"
    yield "Memory that those fits add", added, "", ratio, "at most 10x"


def aggregate(scratch: Path, labels: Path) -> Trial:
    shutil.rmtree(scratch / "out", ignore_errors=True)
    return apart(
        trials.run_python, ["-m", "crowdfit", "aggregate", labels, "--out", scratch / "out"]
    )


def median_of(runs: list[Trial]) -> Trial:
    """The first run, which fills the caches, does not count."""
    return replace(runs[-1], seconds=statistics.median(run.seconds for run in runs[1:]))


def command(scratch: Path, n_labels: int, n_annotators: int, runs: int, target: str):
    labels = scratch / "labels.csv"
    apart(trials.write_csv, simulated(scratch, n_labels, n_annotators), labels)
    script = ["-c", CROWD_KIT_SCRIPT, labels, scratch / "peer.csv"]
    # The sides take turns, so that a slow spell of the machine falls on both.
    turns = [(aggregate(scratch, labels), apart(trials.run_python, script)) for _ in range(runs)]
    ours, theirs = map(median_of, zip(*turns, strict=True))
    case = f"`aggregate` against a Crowd-Kit script, {n_labels:,} labels"
    yield versus(case, ours, theirs, target)


def commands(scratch: Path):
    yield from command(scratch, 10_000, 50, 8, "2.5x")
    yield from command(scratch, MILLION, 1000, 6, "3x")


def bandwidth(scratch: Path):
    crowd = simulated(scratch, 10 * MILLION)
    label_rate, label_bytes, memory_rate = apart(trials.pass_and_memory_rates, crowd)
    rate = label_rate * label_bytes
    yield (
        "One EM pass over 10M labels",
        f"{label_rate / MILLION:.0f}M labels/s, {rate / 1e9:.1f} GB/s",
        "",
        f"{rate / memory_rate:.0%} of memory's {memory_rate / 1e9:.0f} GB/s",
        "",
    )


def many_labels(scratch: Path):
    trial = aggregate(scratch, simulated(scratch, 100 * MILLION).folder)
    yield "`aggregate`, 100M labels from Parquet", cell(trial), "", "", "under 4 GB"


def many_classes(scratch: Path):
    trial = aggregate(scratch, simulated(scratch, MILLION, 10_000, 100).folder)
    yield "`aggregate`, 1M labels, 100 classes, 10,000 annotators", cell(trial), "", "", ""


PARTS = {
    "dawid-skene": dawid_skene,
    "mace": lambda scratch: by_default(scratch, "MACE", 20_000),
    "glad": lambda scratch: by_default(scratch, "GLAD", 20_000),
    "scaling": scaling,
    "command": commands,
    "bandwidth": bandwidth,
}
BIG_PARTS = {
    "big-command": lambda scratch: command(scratch, 10 * MILLION, 1000, 3, "6x"),
    "many-labels": many_labels,
    "many-classes": many_classes,
}


def main() -> None:
    every_part = PARTS | BIG_PARTS
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(every_part))
    parser.add_argument("--big", action="store_true", help=f"add {', '.join(BIG_PARTS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(every_part):
        parser.error(f"no part is called {', '.join(unknown)}; use {', '.join(every_part)}")
    names = [*(arguments.parts or PARTS), *(BIG_PARTS if arguments.big else ())]
    print("| case | crowdfit | Crowd-Kit | ratio | target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in dict.fromkeys(names):
            for row in every_part[name](Path(scratch)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
