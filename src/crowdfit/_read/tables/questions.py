"""Finds every question of a long table, and one question's part of a table of gold."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.encode import encode
from crowdfit._columns.ids import id_text
from crowdfit._core.read_log import ReadLog
from crowdfit._read.options import ReadOptions, SeveralQuestions
from crowdfit._read.tables.crossed import question_columns
from crowdfit._read.tables.headers import (
    find_name,
    name_key,
    names_for,
    plain_names,
    ranked_names,
)
from crowdfit._read.tables.repeats import (
    MOST_QUESTIONS,
    check_repeats,
    select_question,
    separating_columns,
)
from crowdfit._read.tables.view import Table
from crowdfit._read.values import belongs_to_item, holds_answers

_NAMING_QUESTIONS = ("question", "criterion", "criteria", "aspect", "dimension", "scale", "metric")
_ID = re.compile(r"(^|[\W_])(?i:(uu)?id)$|[a-z]I[dD]$")


def list_named_questions(table: Table, others: Iterable[Any]) -> None:
    """Raise the questions in a column that is headed as theirs, if one of ``others`` is."""
    for name in headed_as_questions(others):
        column = encode(table[name], sort=False)
        if 0 < len(column.values) <= min(MOST_QUESTIONS, len(table) / 2):
            questions = [id_text(value) for value in column.values.tolist()]
            raise SeveralQuestions(questions, f"The column {name!r} names questions")


def list_questions(table: Table, roles: Mapping[str, Any], options: ReadOptions) -> None:
    """Raise the questions of a long table: those that a column names, or else its answers."""
    ids = {role: encode(table[roles[role]]) for role in ("item", "annotator") if role in roles}
    others = [name for name in table.columns if name not in map(roles.get, ids)]
    unlabelled = [name for name in others if name != roles["label"]]
    # A "question" that comes with the item is its wording, as in an exam.
    named = headed_as_questions(unlabelled)
    list_named_questions(
        table, [name for name in named if not belongs_to_item(ids["item"], encode(table[name]))]
    )
    plain = [name for name in plain_names(others) if not _ID.search(str(name))]
    separating = separating_columns(table, ids["item"], ids.get("annotator"), unlabelled)
    # With a row for each class of a multi-label answer, it is the answer that tells rows apart.
    separating = separating if set(plain) - set(separating) else []
    check_repeats(table, roles["item"], separating, options, ReadLog())
    answers = [
        name
        for name in plain
        if name not in separating and holds_answers(encode(table[name]), list(ids.values()))
    ]
    # Where annotators never differ, only the header can tell.
    if answers := answers or [name for name in others if name == roles["label"]]:
        passed_over = [str(name) for name in others if name not in answers]
        raise SeveralQuestions(list(map(str, answers)), passed_over=passed_over)


def rows_of_question(table: Table, question: str, log: ReadLog) -> tuple[Table, Any] | None:
    """The rows that have ``question`` in a column headed as the questions', and that column."""
    return select_question(table, headed_as_questions(table.columns), question, log)


def gold_of_question(table: pl.DataFrame, question: str) -> pl.DataFrame | None:
    """The table with just this question's gold, or None if nothing in it names the question.

    That is a column such as ``fluency_gold`` or ``fluency``, or the rows that name the question.
    """
    names = table.columns
    if found := rows_of_question(Table.of(table), question, ReadLog()):
        return table[np.asarray(found[0].rows)].drop(found[1])
    general = names_for(names, "gold")
    crossed = question_columns(names, question).items()
    own = next((name for name, rest in crossed if ranked_names([rest], "gold")), None)
    if own is None and (own := find_name(names, question)) is not None and general:
        # The column holds votes, and the one beside it may be any question's gold.
        return None
    if own is not None:
        return table.drop(name for name in general if name != own).rename({own: "gold"})
    if len(names) < 3 or not table.to_series().is_duplicated().any():
        return None
    candidates = [n for n in names[:-1] if n not in general and not ranked_names([n], "label")]
    found = select_question(Table.of(table), candidates, question, ReadLog())
    return None if found is None else table[np.asarray(found[0].rows)].drop(found[1])


def headed_as_questions(names: Iterable[Any]) -> list[Any]:
    """The names that suggest a column which says what each row answers."""
    return [name for name in names if name_key(name) in _NAMING_QUESTIONS]
