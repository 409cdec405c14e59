"""Fits numbers on a Dask cluster, with the same passes as on one machine."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from crowdfit._aggregate.numeric.crowd import robust_crowd
from crowdfit._aggregate.numeric.estimator import NumericAggregator, fit_number_blocks, rule_of
from crowdfit._aggregate.numeric.rule import METHODS, Rule
from crowdfit._audit.numbers.annotators import annotator_table
from crowdfit._audit.numbers.audit import annotator_summary, overview
from crowdfit._audit.numbers.findings import Findings, Yardstick, examine
from crowdfit._audit.numbers.review import with_ask_next
from crowdfit._core.files import PathLike
from crowdfit._distributed.aggregate import ClusterKind, ClusterResults, on_cluster, write_parts
from crowdfit._distributed.findings import write_part
from crowdfit._em.number_blocks import LocalNumberBlocks
from crowdfit._labels.annotations import Annotations, rebuild
from crowdfit._labels.consensus import numeric_table
from crowdfit._read.options import ReadOptions


def _aggregate(
    paths: Sequence[PathLike],
    model: NumericAggregator,
    folder: PathLike,
    *,
    scheduler: str,
    gold: pl.DataFrame | None,
    reading: ReadOptions,
) -> ClusterResults:
    with on_cluster(paths, scheduler, gold, reading, LocalNumberBlocks) as (y, log):
        fit_number_blocks(model, y.header, blocks := y.blocks(), y.n_gold)
        yardstick = Yardstick.build(robust_crowd(model, blocks), blocks)
        write = partial(_write_consensus, rule_of(model), yardstick, y.header)
        findings = write_parts(y, folder, write, Findings.add)
    annotators = annotator_table(model.annotators_, yardstick, findings.tally)
    summary, lines = annotator_summary(annotators), overview(annotators, findings)
    review = with_ask_next(findings.review, model.annotators_, yardstick.crowd, annotators)
    return ClusterResults(annotators, review, summary, lines, log, y.n_items, y.n_labels)


def _write_consensus(
    rule: Rule, yardstick: Yardstick, header: Annotations, y: Annotations, path: str
) -> Findings:
    table = numeric_table(y.items, LocalNumberBlocks(y).rows(rule.consensus), y.labels_per_item())
    write_part(table, Path(path))
    return examine(yardstick, rebuild(y, annotators=header.annotators), table)


NUMBERS = ClusterKind(METHODS, _aggregate)
