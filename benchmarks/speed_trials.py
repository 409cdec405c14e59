"""The measurements behind ``benchmarks.speed``. Each is meant to run in a process of its own.

Imports stay inside the functions, so that neither side pays for, or profits from, the other's.
"""

import resource
import statistics
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

LABELS_PER_ITEM = 5
_ITEMS_PER_FILE = 1_000_000


@dataclass(frozen=True)
class Crowd:
    """A simulated crowd: five labels an item, from annotators right 35% to 90% of the time."""

    folder: Path
    n_labels: int
    n_annotators: int = 1000
    n_classes: int = 5

    def truth(self) -> np.ndarray:
        n_items = self.n_labels // LABELS_PER_ITEM
        return np.random.default_rng(0).integers(self.n_classes, size=n_items)


@dataclass(frozen=True)
class Trial:
    first_seconds: float
    seconds: float  # the median of the later runs, if there were any
    peak_bytes: int
    added_bytes: int = 0  # the part of the peak that the first run added
    accuracy: float | None = None


def write_crowd(crowd: Crowd) -> None:
    """Write Parquet files whose rows are in random order, as labels come in."""
    import polars as pl

    from crowdfit import simulate

    crowd.folder.mkdir()
    rng, truth = np.random.default_rng(1), crowd.truth()
    accuracies = rng.uniform(0.35, 0.9, crowd.n_annotators)
    for first in range(0, len(truth), _ITEMS_PER_FILE):
        y = simulate.confusion_annotators(
            truth[first : first + _ITEMS_PER_FILE],
            accuracies,
            labels_per_item=LABELS_PER_ITEM,
            random_state=rng,
        )
        frame = y.to_frame().select(task=pl.col("item") + first, worker="annotator", label="label")
        frame[rng.permutation(len(frame))].write_parquet(crowd.folder / f"{first:010}.parquet")


def write_csv(crowd: Crowd, path: Path) -> None:
    import polars as pl

    pl.read_parquet(crowd.folder).write_csv(path)


def fit_crowdfit(crowd: Crowd, name: str, settings: dict, text_ids: bool = False) -> Trial:
    """From a pandas frame to each item's label."""
    import crowdfit

    method, from_frame = getattr(crowdfit, name), crowdfit.Annotations.from_frame

    def fit(frame):
        model = method(**settings).fit(from_frame(frame))
        return model.items_, model.labels_

    return _time_fit(fit, crowd, text_ids, runs=6)


def fit_crowd_kit(crowd: Crowd, name: str, settings: dict, text_ids: bool = False) -> Trial:
    """From a pandas frame to each item's label."""
    from crowdkit import aggregation

    warnings.simplefilter("ignore")

    def fit(frame):
        labels = getattr(aggregation, name)(**settings).fit_predict(frame)
        return labels.index, labels

    return _time_fit(fit, crowd, text_ids, runs=1)


def run_python(arguments: list) -> Trial:
    """A whole Python process, from its start to its exit."""
    command = [sys.executable, *map(str, arguments)]
    start = partial(subprocess.run, command, check=True, capture_output=True)
    return _trial([_seconds(start)], _peak_bytes(resource.RUSAGE_CHILDREN))


def pass_and_memory_rates(crowd: Crowd) -> tuple[float, float, float]:
    """Labels a second in an EM pass, the bytes it reads per label, and memory bytes a second."""
    import crowdfit
    from crowdfit._em.blocks import LocalBlocks
    from crowdfit._em.counts import expected_counts
    from crowdfit._em.threads import thread_count

    y = crowdfit.read_annotations(sorted(crowd.folder.iterdir()))
    channel, blocks = crowdfit.DawidSkene(max_iter=1).fit(y)._channel(), LocalBlocks(y)
    one_pass = partial(blocks.total, partial(expected_counts, channel))
    pass_seconds = min(_seconds(one_pass) for _ in range(10))
    label_bytes = sum(array.nbytes for block in blocks.blocks for array in block.packed)
    # Far larger than any cache, and read by as many threads as the pass uses.
    numbers = np.ones(2**27)
    parts = np.array_split(numbers, thread_count())
    with ThreadPoolExecutor(len(parts)) as pool:
        read_seconds = min(_seconds(lambda: list(pool.map(np.max, parts))) for _ in range(5))
    return y.n_labels / pass_seconds, label_bytes / y.n_labels, numbers.nbytes / read_seconds


def _time_fit(fit, crowd: Crowd, text_ids: bool, runs: int) -> Trial:
    import pandas as pd

    frame = pd.read_parquet(crowd.folder)
    if text_ids:
        frame = frame.assign(**{name: name[0] + frame[name].astype(str) for name in frame})
    before, started = _reset_peak(), time.perf_counter()
    items, labels = fit(frame)
    times, peak = [time.perf_counter() - started], _peak_bytes()
    times += [_seconds(partial(fit, frame)) for _ in range(runs - 1)]
    if text_ids:
        items, labels = ([int(text[1:]) for text in column] for column in (items, labels))
    accuracy = float(np.mean(crowd.truth()[np.asarray(items)] == np.asarray(labels)))
    return _trial(times, peak, added_bytes=peak - before, accuracy=accuracy)


def _trial(times: list[float], peak_bytes: int, **more) -> Trial:
    return Trial(times[0], statistics.median(times[1:] or times), peak_bytes, **more)


def _seconds(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _reset_peak() -> int:
    """Forget what loading the frame took, where Linux allows it, and return the peak."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")
    return _peak_bytes()


def _peak_bytes(who: int = resource.RUSAGE_SELF) -> int:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
