"""Fits numbers on a Dask cluster, with the same passes as on one machine."""

from collections.abc import Callable

import numpy as np
import polars as pl

from crowdfit._aggregate.numeric.crowd import robust_crowd
from crowdfit._aggregate.numeric.estimator import NumericAggregator, fit_number_blocks, rule_of
from crowdfit._aggregate.numeric.rule import METHODS, Rule
from crowdfit._audit.numbers.audit import NumberAudit, NumberWorkings, complete_audit
from crowdfit._audit.numbers.findings import Findings, Reference, examine
from crowdfit._core.arrays import Array
from crowdfit._core.files import PathLike
from crowdfit._core.progress import progress
from crowdfit._distributed.aggregate import (
    ClusterKind,
    write_consensus,
)
from crowdfit._distributed.blocks import ClusterLabels
from crowdfit._em.number_blocks import LocalNumberBlocks
from crowdfit._em.remote import sample
from crowdfit._labels.annotations import Annotations, read_log
from crowdfit._labels.consensus import numeric_table
from crowdfit._metrics.agreement import MOST_PAIRED_LABELS, measure_agreement


def _fit(model: NumericAggregator, y: ClusterLabels) -> NumericAggregator:
    fit_number_blocks(model, y.header, y.blocks(), y.n_gold)
    return model


def _consensus(model: NumericAggregator) -> Callable[[Annotations], Array]:
    rule = rule_of(model)
    return lambda part: LocalNumberBlocks(part).rows(rule.consensus)[:, 0]


def _audit(model: NumericAggregator, y: ClusterLabels, folder: PathLike) -> NumberAudit:
    with progress("Assessing annotators"):
        reference = Reference.build(robust_crowd(model, blocks := y.blocks()), blocks)
        measured, some = measure_agreement(y), sample(y, MOST_PAIRED_LABELS)
    rule = rule_of(model)

    def assess(part: Annotations, first_item: int) -> tuple[pl.DataFrame, Findings]:
        return (table := _table(rule, part)), examine(reference, part, table, None, first_item)

    findings = write_consensus(y, folder, assess, Findings.add)
    rows, places = np.unique(findings.review["row"].to_numpy(), return_inverse=True)
    queued, described = y[rows][places], (some, _table(rule, some), findings, y.n_gold)
    workings = NumberWorkings(model, queued, None, read_log(y.header), *described)
    return complete_audit(workings, queued, reference, measured)


def _table(rule: Rule, y: Annotations) -> pl.DataFrame:
    return numeric_table(y.items, LocalNumberBlocks(y).rows(rule.consensus), y.labels_per_item())


NUMBERS = ClusterKind(METHODS, LocalNumberBlocks, _fit, _consensus, _audit)
