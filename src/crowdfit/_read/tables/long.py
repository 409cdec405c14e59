"""Settles the item, annotator and label columns of a table with one row per label.

A ``frame`` here is anything with ``columns``, a length, and columns taken by name.
"""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from crowdfit._columns.encode import Encoded, encode, is_frame, is_pandas
from crowdfit._columns.measured import encode_labels
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.options import ReadOptions, SeveralQuestions
from crowdfit._read.tables.headers import (
    find_name,
    is_aside,
    is_text,
    name_key,
    plain_names,
    ranked_names,
    require_name,
)
from crowdfit._read.tables.long_checks import check_annotators_differ, check_labels_vary
from crowdfit._read.tables.questions import list_questions, rows_of_question
from crowdfit._read.tables.repeats import check_repeats, select_question, separating_columns
from crowdfit._read.tables.view import Table, unmerge, with_one_item
from crowdfit._read.values import holds_answers

_ROWS_WORTH_THREADS = 100_000


@dataclass(frozen=True)
class LongTable:
    """The rows to read, and the column for each role. One person's table has no annotator."""

    table: Table
    roles: dict[str, Any]

    @property
    def others(self) -> list[Any]:
        return [name for name in self.table.columns if name not in self.roles.values()]

    def encode(self, options: ReadOptions, log: ReadLog) -> tuple[Encoded, Any, Encoded]:
        """The item, annotator (or None) and label of each row, once the values bear them out."""
        table, roles, others = self.table, self.roles, self.others
        with ThreadPoolExecutor(3 if len(table) >= _ROWS_WORTH_THREADS else 1) as pool:
            labels = pool.submit(encode_labels, table[roles["label"]], options.kind)
            ids = [table[roles[role]] for role in ("item", "annotator") if role in roles]
            item, *annotators = pool.map(encode, ids)
        annotator, label = next(iter(annotators), None), labels.result()
        if annotator is not None and options.annotator is options.input_format is None:
            check_annotators_differ(item, annotator, label, roles)
        if annotator is not None or options.input_format is not None:
            found = separating_columns(table, item, annotator, others)
            check_repeats(table, roles["item"], found, options, log)
        if options.label is None and others:
            check_labels_vary(table, item, roles["label"], others)
        log.take({role: [name] for role, name in roles.items()}, others)
        return item, annotator, label


def find_column(
    frame: Any, role: str, given: str | None = None, taken: Collection[Any] = ()
) -> Any | None:
    """The name of the column that plays ``role``, or None if no name suggests it."""
    names = list(frame.columns)
    if given is None:
        groups = ranked_names([name for name in names if name not in taken], role)
        return _only(groups[0], role) if groups else None
    name = require_name(names, given, role)
    return _only([other for other in names if other == name], role)


def require_column(frame: Any, role: str, given: str | None = None) -> Any:
    """The name of the column that plays ``role``."""
    name = find_column(frame, role, given)
    if name is None:
        raise _no_column(frame, role)
    return name


def propose_long(
    table: Table, options: ReadOptions, log: ReadLog, *, annotated: bool = True
) -> LongTable:
    """The columns that the options, the header or else what is left over suggest."""
    table, item = with_one_item(table, options.item, log)
    # A question may be called "label" or "score", as the column of all the answers is.
    asks = options.label is not None and (
        find_name(table.columns, options.label) is None
        or rows_of_question(table, str(options.label), ReadLog()) is not None
    )
    given = {"item": item, "annotator": options.annotator, "label": None if asks else options.label}
    if not annotated:
        del given["annotator"]
    if options.all_questions:
        given["label"] = next((group[0] for group in ranked_names(table.columns, "label")), None)
    roles = _named_roles(table, given)
    keys = [roles[role] for role in given if role != "label"]
    plain = [
        name for name in table.columns[:-1] if name not in roles.values() and not is_aside(name)
    ]
    table = unmerge(table, keys, log, plain)
    if options.all_questions:
        list_questions(table, roles, options)
    if asks:
        table, roles["question"] = _one_question(table, roles, str(options.label), log)
    if roles["label"] is None:
        roles["label"] = _remaining_label(table, roles)
    rivals = ranked_names([name for name in table.columns if name not in roles.values()], "label")
    if given["label"] is None and rivals:
        warn(
            f"The labels were read from the column {roles['label']!r}. If they are in "
            f"{show_some(rivals[0])}, say so with {option('label')}."
        )
    return LongTable(table, roles)


def long_columns(
    frame: Any, options: ReadOptions, log: ReadLog
) -> tuple[Encoded, Encoded, Encoded]:
    """Encode a pandas or Polars frame with one row per label."""
    check_not_forked()
    if not is_frame(frame):
        raise InputError(f"Expected a pandas or Polars data frame, not {type(frame).__name__}.")
    if is_pandas(frame) and all(name and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return propose_long(Table.of(frame), options, log).encode(options, log)


def _named_roles(table: Table, given: Mapping[str, Any]) -> dict[str, Any]:
    """The column for each role in ``given``. Only the label's may still be None."""
    found = {
        role: find_column(table, role, name) for role, name in given.items() if name is not None
    }
    if len(set(found.values())) < len(found):
        raise InputError(
            f"{option('item')}, {option('annotator')} and {option('label')} must name different "
            "columns."
        )
    for role in ("annotator", "label"):
        if role in given and role not in found:
            found[role] = find_column(table, role, taken=found.values())
    if "item" not in found:
        found["item"] = _find_item(table, found.values(), repeated="annotator" in given)
    if "annotator" in given and found["annotator"] is None:
        raise _no_column(table, "annotator")
    if found["item"] is None:
        left = [name for name in table.columns if name not in found.values()]
        # A date or a title names the items if nothing else can.
        candidates = plain_names(left) or [
            name for name in left if is_aside(name) and len(left) == 1
        ]
        if not candidates or found["label"] is None:
            raise _no_column(table, "item")
        found["item"] = _only(candidates, "item")
    return {role: found[role] for role in given}


def _only(candidates: list[Any], role: str) -> Any:
    if len(candidates) < 2:
        return candidates[0]
    if role == "label" and len(set(map(name_key, candidates))) > 1:
        raise _several_labels(candidates)
    raise InputError(
        f"The columns {show_some(candidates, 20)} could each be the {role}. Name one with "
        f"{option(role)}, or call it {role!r} and no other."
    )


def _several_labels(names: list[Any]) -> SeveralQuestions:
    return SeveralQuestions(
        [str(name) for name in names],
        "Several columns could each be the label",
        f"If each annotator has a column, use {option('input_format', 'wide')}.",
    )


def _find_item(table: Table, taken: Collection[Any], *, repeated: bool) -> Any | None:
    names = [name for name in table.columns if name not in taken]
    groups = ranked_names(names, "item")
    texts = [name for name in names if is_text(name)]
    if not groups:
        return _only(texts, "item") if texts else None
    best = _only(groups[0], "item")
    if repeated and name_key(best) in ("id", "uid", "uuid") and not _repeats(table, best):
        # A different id on every row numbers the votes, if another column can name the items.
        for group in [*groups[1:], texts]:
            if candidates := [name for name in group if _repeats(table, name)]:
                return _only(candidates, "item")
        if len(table) >= 10 and len(names) > 1 and encode(table[best]).codes.min() >= 0:
            warn(
                f"The item column {best!r} has a different value on every row, so no item has two "
                f"labels. If another column names the items, say so with {option('item')}."
            )
    return best


def _repeats(table: Table, name: Any) -> bool:
    column = encode(table[name])
    return len(column.values) < 0.95 * column.count_filled()


def _separating(table: Table, roles: Mapping[str, Any], names: list[Any]) -> list[Any]:
    annotator = encode(table[roles["annotator"]]) if "annotator" in roles else None
    return separating_columns(table, encode(table[roles["item"]]), annotator, names)


def _one_question(
    table: Table, roles: Mapping[str, Any], question: str, log: ReadLog
) -> tuple[Table, Any]:
    others = [name for name in table.columns if name not in roles.values()]
    found = select_question(table, _separating(table, roles, others) + others, question, log)
    if found is None:
        raise InputError(
            f"There is no column {question!r} ({option('label')}), and no row answers a question "
            f"of that name. The columns are {show_some(table.columns, 20)}."
        )
    return found


def _remaining_label(table: Table, roles: Mapping[str, Any]) -> Any:
    """The one column that is left once the others have their roles."""
    left = plain_names([name for name in table.columns if name not in roles.values()])
    candidates = [name for name in left if not ranked_names([name], "item")]
    if not candidates:
        raise _no_column(table, "label")
    if len(candidates) > 1:
        asking = _separating(table, roles, candidates)
        candidates = [name for name in candidates if name not in asking] or candidates
    if len(candidates) == 1:
        return candidates[0]
    # Of the columns that could be named, only some would do as a question.
    item = encode(table[roles["item"]])
    answers = [name for name in candidates if holds_answers(encode(table[name]), [item])]
    if len(answers) > 1:
        raise _several_labels(answers)
    raise InputError(
        f"The columns {show_some(candidates, 20)} could each be the label. Name one with "
        f"{option('label')}. If each annotator has a column, use {option('input_format', 'wide')}."
    )


def _no_column(frame: Any, role: str) -> InputError:
    message = (
        f"There is no {role} column among {show_some(frame.columns, 20)}. "
        f"Name it with {option(role)}, or call it {role!r} in the header row."
    )
    if role == "annotator":
        message += (
            f" If each annotator has a column, use {option('input_format', 'wide')} (or "
            f"Annotations.from_wide), and if each class has, {option('input_format', 'counts')}. "
            "If each annotator has a file, give all the files, or use "
            f"{option('input_format', 'per-annotator')}. If the first row is no header, use "
            f"{option('no_header', True)}."
        )
    return InputError(message)
