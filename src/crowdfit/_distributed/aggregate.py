"""Fits a count-based model on a Dask cluster, whose workers write the consensus."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from crowdfit._aggregate.base import Aggregator, fit_remote
from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.result import workings_of
from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike
from crowdfit._core.progress import progress
from crowdfit._core.read_log import ReadLog
from crowdfit._distributed.blocks import ClusterLabels, Cut
from crowdfit._distributed.cluster import connect
from crowdfit._distributed.findings import Findings, judge, whole_audit, write_consensus
from crowdfit._distributed.sources import check_paths, read_partitions
from crowdfit._distributed.tasks import Result, combine, run_each
from crowdfit._em.blocks import LocalBlocks
from crowdfit._labels.votes import warn_of_votes
from crowdfit._read.options import ReadOptions
from crowdfit._store.estimator import fit_summary


class ClusterResults(NamedTuple):
    """What the client writes and prints, whatever the kind of label."""

    annotators: pl.DataFrame
    review: pl.DataFrame
    summary: dict[str, Any]
    overview: dict[str, str]
    log: ReadLog
    n_items: int
    n_labels: int
    audit: ClassAudit | None = None  # from which the report is written


class ClusterKind(NamedTuple):
    """How one kind of label is fitted on a cluster."""

    methods: tuple[str, ...]
    aggregate: Callable[..., ClusterResults]  # called as ``aggregate_on_cluster`` is


@dataclass(frozen=True)
class ClusterFit:
    """What the client keeps of a fit. ``model`` has no items of its own, and scores new batches."""

    model: Aggregator
    audit: ClassAudit
    log: ReadLog
    n_items: int
    n_labels: int


def aggregate_on_cluster(
    paths: Sequence[PathLike],
    estimator: Aggregator,
    folder: PathLike,
    *,
    scheduler: str,
    gold: pl.DataFrame | None = None,
    reading: ReadOptions | None = None,
) -> ClusterFit:
    """Fit ``estimator``, and write ``folder/consensus/*.parquet``.

    Workers must see the input and ``folder`` under the same paths as the client does.
    """
    with on_cluster(paths, scheduler, gold, reading or ReadOptions(), LocalBlocks) as opened:
        y, log = opened
        fit_remote(estimator, y)
        with progress("Assessing annotators"):
            judgement = judge(estimator, y)
        write = partial(write_consensus, estimator, judgement)
        findings = write_parts(y, folder, write, Findings.add, y.starts[:-1].tolist())
        audit = whole_audit(estimator, judgement, y, findings)
    return ClusterFit(estimator, audit, log, y.n_items, y.n_labels)


def _aggregate_classes(
    paths: Sequence[PathLike], model: Aggregator, folder: PathLike, **where: Any
) -> ClusterResults:
    fit = aggregate_on_cluster(paths, model, folder, **where)
    audit, summary = fit.audit, fit.audit.summary()
    if "ties" in fit_summary(model):  # the model counts only its own items, and has none
        summary["ties"] = workings_of(audit).counts.ties
    rest = fit.log, fit.n_items, fit.n_labels, audit
    return ClusterResults(audit.annotators, audit.review, summary, audit.overview, *rest)


CLASSES = ClusterKind(
    ("auto", "majority", "dawid-skene", "one-coin", "mace", "ibcc"), _aggregate_classes
)


@contextmanager
def on_cluster(
    paths: Sequence[PathLike],
    scheduler: str,
    gold: pl.DataFrame | None,
    reading: ReadOptions,
    cut: Cut,
) -> Iterator[tuple[ClusterLabels, ReadLog]]:
    """Connect, and read the labels onto the workers. Yields them and the log."""
    check_paths(paths)
    log = ReadLog(options=reading.chosen())
    with connect(scheduler) as client, _explaining_dask():
        with progress("Reading labels"):
            partitions = read_partitions(client, paths, log, reading)
            y = ClusterLabels(client, partitions, gold, log, cut)
        warn_of_votes(y.annotators, y.n_labels, log)
        yield y, log


def write_parts(
    y: ClusterLabels,
    folder: PathLike,
    write: Callable[..., Result],
    add: Callable[[Result, Result], Result],
    *more: Sequence[object],
) -> Result:
    """Have ``write`` put each partition in ``folder/consensus``, and add up what it returns."""
    home = Path(folder).absolute() / "consensus"
    home.mkdir(parents=True)
    names = [str(home / f"part-{number:05}.parquet") for number in range(len(y.partitions))]
    with progress("Writing the consensus"):
        return combine(y.client, add, run_each(y.client, write, y.partitions, names, *more))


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
