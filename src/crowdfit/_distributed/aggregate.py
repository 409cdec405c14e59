"""What every kind of label does on a cluster: read the labels, and write the consensus."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from crowdfit._audit.result import Audit
from crowdfit._catalogue import kind_part
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike
from crowdfit._core.progress import progress
from crowdfit._core.read_log import ReadLog
from crowdfit._distributed.blocks import ClusterLabels, Cut, GoldFile
from crowdfit._distributed.cluster import connect
from crowdfit._distributed.sources import check_paths, read_partitions
from crowdfit._distributed.tasks import Result, combine, run_each
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.votes import warn_of_votes
from crowdfit._read.options import ReadOptions


class ClusterKind(NamedTuple):
    """How one kind of label is fitted on a cluster."""

    methods: tuple[str, ...]
    cut: Cut
    # Returns the model, which has no items of its own and scores new batches.
    fit: Callable[[Any, ClusterLabels], Any]
    # From a fitted model, a function that gives the consensus of any run of the items.
    consensus: Callable[[Any], Callable[[Annotations], Array]]
    # Has the workers write ``consensus/*.parquet`` in a folder that they see as the client does.
    audit: Callable[[Any, ClusterLabels, PathLike], Audit[Any]]


@contextmanager
def on_cluster(
    paths: Sequence[PathLike], scheduler: str, gold: GoldFile | None, reading: ReadOptions
) -> Iterator[ClusterLabels]:
    """Connect, and read the labels onto the workers."""
    check_paths(paths)
    log = ReadLog(options=reading.chosen())
    with connect(scheduler) as client, _explaining_dask():
        with progress("Reading labels"):
            partitions = read_partitions(client, paths, log, reading)
            y = ClusterLabels(client, partitions, gold, log, kind_part(reading.kind, "cluster").cut)
        warn_of_votes(y.annotators, y.n_labels, log)
        yield y


def write_consensus(
    y: ClusterLabels,
    folder: PathLike,
    assess: Callable[[Annotations, int], tuple[pl.DataFrame, Result]],
    add: Callable[[Result, Result], Result],
) -> Result:
    """Write a file in ``folder/consensus`` for each partition, and add up their findings.

    ``assess`` gives the consensus and the findings, from a partition and its first item's position.
    """
    home = Path(folder).absolute() / "consensus"
    home.mkdir(parents=True)
    paths = [home / f"part-{number:05}.parquet" for number in range(len(y.partitions))]

    def write(part: Annotations, first_item: int, path: Path) -> Result:
        table, findings = assess(part, first_item)
        write_part(table, path)
        return findings

    with progress("Writing the consensus"):
        parts = run_each(y.client, write, y.partitions, y.starts[:-1].tolist(), paths)
        return combine(y.client, add, parts)


def write_part(table: pl.DataFrame, path: Path) -> None:
    """Write a partition's table, whole or not at all. Running it again does no harm."""
    # A worker that dies while writing leaves only this name, and its successor writes over it.
    unfinished = path.with_suffix(".partial")
    try:
        table.write_parquet(unfinished)
        unfinished.replace(path)
    except OSError as error:
        raise InputError(
            f"A worker cannot write into {path.parent} ({error}). Choose an output folder that "
            "every worker can write to under the same path."
        ) from error


@contextmanager
def _explaining_dask() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        with warnings.catch_warnings():
            # Dask's advice is to scatter, but scattered parameters would die with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    except KilledWorker as error:
        raise InputError(
            "Workers died again and again on the same task, most often for want of memory. "
            "Give each worker more memory, or add workers."
        ) from error
    except FutureCancelledError as error:
        raise InputError(
            "The Dask scheduler went away or cancelled the work. Check that it is running, and "
            "run the command again."
        ) from error
