"""The three loops of the E-step as machine code. ``array_loops`` documents what each gives."""

from functools import partial

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block
from crowdfit._em.jit import INDEX, Code, Row, Value, run
from crowdfit._em.vector_exp import exp


def score_items(block: Block, table: Array, start: Array) -> tuple[Array, Array]:
    width = start.shape[-1]
    table = _checked(table, block.n_annotators * block.n_classes, width)
    per_item = start.ndim == 2
    start = _checked(np.atleast_2d(start), block.n_items if per_item else 1, width)
    scores, peaks = np.empty((block.n_items, width)), np.empty(block.n_items)
    run(_emit_scores, width, table, start, int(per_item), scores, peaks, *_label_arguments(block))
    return scores, peaks


def softmax_rows(scores: Array) -> Array:
    totals = np.empty(len(scores))
    run(_emit_softmax, scores.shape[1], scores, totals, len(scores))
    return totals


def count_cells(block: Block, posterior: Array) -> tuple[Array, Array]:
    width = posterior.shape[1]
    posterior = _checked(posterior, block.n_items, width)
    states, cells = np.empty(width), np.zeros((block.n_annotators * block.n_classes, width))
    run(_emit_counts, width, posterior, states, cells, *_label_arguments(block))
    return states, cells


def _checked(rows: Array, n_rows: int, width: int) -> Array:
    if rows.shape != (n_rows, width):
        raise ValueError(f"Expected an array of shape {(n_rows, width)}, not {rows.shape}.")
    return np.ascontiguousarray(rows, dtype=np.float64)


def _label_arguments(block: Block) -> tuple[int | Array, ...]:
    return (
        block.n_items,
        block.n_classes,
        np.ascontiguousarray(block.indptr, dtype=np.int64),
        np.ascontiguousarray(block.annotator_codes, dtype=np.int32),
        np.ascontiguousarray(block.label_codes, dtype=np.int32),
    )


class _Labels:
    """A block as the compiled code sees it, from the values of ``_label_arguments``."""

    def __init__(self, code: Code, *arguments: Value) -> None:
        self._code = code
        self.n_items, self._n_classes, self._indptr, self._annotators, self._labels = arguments

    def span(self, item: Value) -> tuple[Value, Value]:
        """Where the item's labels start and stop."""
        code = self._code
        following = code.add(item, INDEX(1))
        return code.get_index(self._indptr, item), code.get_index(self._indptr, following)

    def cell(self, at: Value) -> Value:
        """``annotator * n_classes + label`` for one label."""
        code = self._code
        first = code.mul(code.get_index(self._annotators, at), self._n_classes)
        return code.add(first, code.get_index(self._labels, at))


def _emit_scores(
    code: Code,
    table: Value,
    start: Value,
    per_item: Value,
    scores: Value,
    peaks: Value,
    *block: Value,
) -> None:
    labels = _Labels(code, *block)

    def add_label(at: Value, row: Row) -> Row:
        return code.pairwise(code.fadd, row, code.get_row(table, labels.cell(at)))

    def score_item(item: Value) -> None:
        first = code.get_row(start, code.mul(item, per_item))
        row = code.fold(*labels.span(item), first, add_label)
        peak = code.across(code.larger, row)
        code.set_number(peaks, item, peak)
        code.set_row(scores, item, code.pairwise(code.fsub, row, code.filled_row(peak)))

    code.for_each(INDEX(0), labels.n_items, score_item)


def _emit_softmax(code: Code, scores: Value, totals: Value, n_items: Value) -> None:
    def exponentiate_item(item: Value) -> None:
        code.set_row(scores, item, [exp(code, part) for part in code.get_row(scores, item)])

    def normalize_item(item: Value) -> None:
        row = code.get_row(scores, item)
        total = code.across(code.fadd, row)
        code.set_number(totals, item, total)
        scale = code.filled_row(code.fdiv(total.type(1), total))
        code.set_row(scores, item, code.pairwise(code.fmul, row, scale))

    # Two short loops let the processor overlap more items than one long one.
    code.for_each(INDEX(0), n_items, exponentiate_item)
    code.for_each(INDEX(0), n_items, normalize_item)


def _emit_counts(code: Code, posterior: Value, states: Value, cells: Value, *block: Value) -> None:
    labels = _Labels(code, *block)

    def count_item(item: Value, total: Row) -> Row:
        row, (first, stop) = code.get_row(posterior, item), labels.span(item)

        def count_label(at: Value) -> None:
            cell = labels.cell(at)
            code.set_row(cells, cell, code.pairwise(code.fadd, code.get_row(cells, cell), row))

        code.for_each(first, stop, count_label)
        if_voted = partial(code.select, code.icmp_signed("<", first, stop))
        return code.pairwise(if_voted, code.pairwise(code.fadd, total, row), total)

    code.set_row(states, INDEX(0), code.fold(INDEX(0), labels.n_items, code.zero_row, count_item))
