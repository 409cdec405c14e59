"""Fits a count-based model on a Dask cluster, whose workers write the consensus."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from crowdfit._aggregate.base import ChannelAggregator, fit_blocks
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike
from crowdfit._core.progress import progress
from crowdfit._core.read_log import ReadLog
from crowdfit._distributed.blocks import ClusterBlocks
from crowdfit._distributed.cluster import connect
from crowdfit._distributed.findings import Findings, write_consensus
from crowdfit._distributed.sources import check_paths, read_partitions
from crowdfit._distributed.tasks import combine, run_each
from crowdfit._labels.votes import warn_of_votes
from crowdfit._read.options import ReadOptions


@dataclass(frozen=True)
class ClusterFit:
    """What the client keeps of a fit. ``model`` has no items of its own, and scores new batches."""

    model: ChannelAggregator
    label_counts: Array  # (annotator, true class, given label), under the consensus
    log: ReadLog
    n_items: int
    n_labels: int
    n_ties: int  # items on which several classes are equally likely
    krippendorff_alpha: float | None
    review: pl.DataFrame


def aggregate_on_cluster(
    paths: Sequence[PathLike],
    estimator: ChannelAggregator,
    folder: PathLike,
    *,
    scheduler: str,
    gold: pl.DataFrame | None = None,
    reading: ReadOptions | None = None,
) -> ClusterFit:
    """Fit ``estimator``, and write ``folder/consensus/*.parquet``.

    Workers must see the input and ``folder`` under the same paths as the client does.
    """
    check_paths(paths)
    log = ReadLog()
    with connect(scheduler) as client, _explaining_dask():
        with progress("Reading labels"):
            partitions = read_partitions(client, paths, log, reading or ReadOptions())
            blocks = ClusterBlocks(client, partitions, gold, log)
        warn_of_votes(blocks.header.annotators, blocks.n_labels, log)
        fit_blocks(estimator, blocks.header, blocks, blocks.n_gold, blocks.identifiable)
        with progress("Writing the consensus"):
            findings = _write(client, estimator, blocks, Path(folder).absolute() / "consensus")
    return ClusterFit(
        estimator,
        findings.label_counts,
        log,
        blocks.n_items,
        blocks.n_labels,
        findings.ties,
        findings.krippendorff_alpha(),
        findings.review,
    )


def _write(client: Any, model: ChannelAggregator, blocks: ClusterBlocks, folder: Path) -> Findings:
    folder.mkdir(parents=True)
    names = [str(folder / f"part-{number:05}.parquet") for number in range(len(blocks.partitions))]
    parts = run_each(client, partial(write_consensus, model), blocks.partitions, names)
    return combine(client, Findings.add, parts)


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
