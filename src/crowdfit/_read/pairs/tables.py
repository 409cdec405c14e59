"""Reads a table with a row for each comparison.

A ``frame`` here is anything with ``columns``, a length, and columns taken by name.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import class_key
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.options import ReadOptions, SeveralQuestions
from crowdfit._read.pairs.rows import ANONYMOUS, BLANK, LEFT, PairRows, read_answers
from crowdfit._read.pairs.sides import find_sides, side_candidates
from crowdfit._read.tables.headers import find_name, is_reference, name_key, ranked_names
from crowdfit._read.tables.long import find_column
from crowdfit._read.tables.questions import (
    headed_as_questions,
    list_named_questions,
    rows_of_question,
)
from crowdfit._read.tables.view import Table
from crowdfit._read.values import one_annotator, sample_numbers

_WINNER_NAMES = ("winner", "preferred", "preference", "better", "selected", "outcome", "result")
_RESULT_NAMES = (("winner", "loser"), ("chosen", "rejected"), ("winnerid", "loserid"))


def has_pairs(frame: Any, options: ReadOptions) -> bool:
    """Whether the columns name two items on each row."""
    named = options.left is not None and find_name(frame.columns, options.left) is not None
    return named or bool(side_candidates(frame.columns) or _result_columns(frame))


def pair_rows(
    frame: Any, options: ReadOptions, log: ReadLog, annotator: str = ANONYMOUS
) -> PairRows:
    """The comparisons. Those of a table without an annotator column are ``annotator``'s."""
    if options.label and (asked := rows_of_question(Table.of(frame), options.label, log)):
        rows, column = asked
        rest = [name for name in rows.columns if name != column]
        frame, options = replace(rows, columns=rest), replace(options, label=None)
    left, right, answers, names = pair_answers(frame, options)
    names["annotator"] = find_column(frame, "annotator", options.annotator, taken=names.values())
    if len(set(names.values())) < len(names) and names["label"] != names["left"]:
        raise InputError(
            f"{option('left')}, {option('right')}, {option('label')} and {option('annotator')} "
            "must name different columns."
        )
    if any(name is not None and name_key(name) != role for role, name in names.items()):
        found = (f"{role} is {name!r}" for role, name in names.items() if name is not None)
        log.note(f"Columns: {', '.join(found)}.")
    if names["annotator"] is not None:
        return PairRows(encode(frame[names["annotator"]]), left, right, answers)
    log.note(
        "There is no annotator column, so each table was read as one annotator's. To learn whom "
        f"to trust, name the column with {option('annotator')}."
    )
    return PairRows(one_annotator(len(answers), annotator), left, right, answers)


def pair_answers(
    frame: Any, options: ReadOptions
) -> tuple[Encoded, Encoded, Array, dict[str, Any]]:
    """The two items and the answer on each row, and the columns that they came from."""
    results = _result_columns(frame)
    unnamed = options.left is options.right is options.label is None
    if results and unnamed and not side_candidates(frame.columns):
        winner, loser = results
        names = {"left": winner, "right": loser, "label": winner}
        return encode(frame[winner]), encode(frame[loser]), np.full(len(frame), LEFT), names
    sides = find_sides(frame.columns, options.left, options.right)
    left, right = (encode(frame[name]) for name in sides)
    flags = [find_name(frame.columns, f"winner_{name}") for name in (sides[0], "tie", sides[1])]
    if options.label is None and None not in (flags[0], flags[2]):
        label, answers = flags[0], _flagged(frame, flags)
    else:
        label = _label_column(frame, options.label, sides)
        answers = read_answers(left, right, encode(frame[label]), [sides], options.missing)
    return left, right, answers, {"left": sides[0], "right": sides[1], "label": label}


def list_pair_questions(frame: Any, options: ReadOptions) -> None:
    """Raise the questions that a column names, or else the columns that say who won."""
    table = Table.of(frame)
    # A sentence is the prompt to which both sides reply.
    terse = [
        name
        for name in headed_as_questions(table.columns)
        if all(len(str(value).split()) < 4 for value in encode(table[name]).values[:50])
    ]
    list_named_questions(table, terse)
    if options.left is None and not side_candidates(table.columns):
        return
    sides = find_sides(table.columns, options.left, options.right)
    left, right = (encode(table[name]) for name in sides)
    others = [n for n in table.columns if n not in sides and not ranked_names([n], "annotator")]
    winners = []
    for name in others:
        column = encode(table[name])
        # A 1 or a 2 can as well number a turn.
        if is_reference(name) or np.isfinite(sample_numbers(column)).all():
            continue
        with suppress(InputError):
            if (read_answers(left, right, column, [sides], options.missing) < BLANK).any():
                winners.append(name)
    if winners:
        raise SeveralQuestions(winners, passed_over=[n for n in others if n not in winners])


@contextmanager
def suggesting_pairwise(frames: Iterable[Any], options: ReadOptions) -> Iterator[None]:
    """Name the pairwise kind, in a warning or in any error, if a table holds comparisons."""
    sides = next(filter(None, (_compared(frame, options) for frame in frames)), None)
    if sides is None:
        yield
        return
    advice = (
        f"The rows look like comparisons of {sides[0]!r} with {sides[1]!r}. To rank the things "
        f"compared, use {option('kind', 'pairwise')}."
    )
    try:
        yield
    except InputError as error:
        raise error.reworded(f"{error} {advice}") from error
    warn(f"{advice} Read as {options.kind} labels, answers that name a side mean little.")


def _compared(frame: Any, options: ReadOptions) -> tuple[Any, Any] | None:
    """The two sides, if the table reads as comparisons of items that differ."""
    if not has_pairs(frame, options):
        return None
    try:
        left, right, answers, names = pair_answers(frame, options)
    except InputError:
        return None
    filled = (left.codes >= 0) & (right.codes >= 0) & (answers < BLANK)
    # Two annotators' columns beside a consensus also hold the label, but they often agree.
    alike = left.values[left.codes[filled]] == right.values[right.codes[filled]]
    return (names["left"], names["right"]) if filled.any() and np.mean(alike) < 0.1 else None


def _result_columns(frame: Any) -> tuple[Any, Any] | None:
    """The columns of a table that lists each winner and loser."""
    keyed = {name_key(name): name for name in frame.columns}
    return next(((keyed[a], keyed[b]) for a, b in _RESULT_NAMES if a in keyed and b in keyed), None)


def _label_column(frame: Any, given: str | None, sides: tuple[Any, Any]) -> Any:
    if given is not None:
        return find_column(frame, "label", given)
    others = [name for name in frame.columns if name not in sides]
    winners = [[name for name in others if name_key(name) == key] for key in _WINNER_NAMES]
    groups = [*winners[:1], *ranked_names(others, "label"), *winners[1:]]
    groups += ranked_names(others, "gold")
    if len(rest := [name for name in others if not ranked_names([name], "annotator")]) == 1:
        groups.append(rest)
    candidates = next(filter(None, groups), [])
    if len(candidates) != 1:
        raise InputError(
            f"It is not clear which of {show_some(candidates or frame.columns, 20)} says who won. "
            f"Name the column with {option('label')}, or call it 'winner'."
        )
    return candidates[0]


def _flagged(frame: Any, names: list[Any]) -> Array:
    """The answers in columns of 0 and 1 for the left item, a tie and the right item."""
    flags = np.zeros((3, len(frame)), dtype=bool)
    for row, name in zip(flags, names, strict=True):
        if name is not None:
            column = encode(frame[name])
            keys = [class_key(value) for value in column.values.tolist()]
            if others := [key for key in keys if key not in ("0", "1", "true", "false")]:
                raise InputError(f"The column {name!r} holds {show_some(others)}, not 0 or 1.")
            row[:] = np.array([key in ("1", "true") for key in keys] + [False])[column.codes]
    if (several := flags.sum(axis=0) > 1).any():
        raise InputError(f"Data row {several.argmax() + 1:,} marks several winners. Keep one.")
    return np.where(flags.any(axis=0), flags.argmax(axis=0), BLANK)
