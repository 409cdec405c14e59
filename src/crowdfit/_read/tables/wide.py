"""Proposes the ids and the annotators of a table with a row per item and a column per annotator."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded, Numbers, encode
from crowdfit._columns.ids import id_text
from crowdfit._columns.measured import encode_labels
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.crossed import question_columns
from crowdfit._read.tables.headers import (
    find_name,
    is_incidental,
    is_index,
    is_reference,
    names_items,
    ranked_names,
    require_name,
)
from crowdfit._read.tables.overlap import overlap_of
from crowdfit._read.tables.sample import Sample
from crowdfit._read.tables.view import Table, with_one_item
from crowdfit._read.tables.wide_ids import find_ids
from crowdfit._read.values import holds_words, is_free_text, mostly_distinct, sample_numbers

# With fewer cells than this, it can be chance that they are all different or all unusual.
_FEW = 5


@dataclass(frozen=True)
class WideTable:
    """A table's columns, sorted by what they hold."""

    table: Table
    kind: str
    columns: dict[Any, Encoded]
    id_name: Any | None
    ids: Encoded
    # The columns that the options and the header allow, and those of them that may hold votes.
    proposed: dict[Any, Encoded]
    votes: dict[Any, Encoded]
    # The columns of a chosen question, each with the rest of its name.
    renamed: dict[Any, str] = field(default_factory=dict)
    # Whether the rows are those of a chosen question.
    answers_question: bool = False
    # Whether the rows are annotators and the columns items.
    by_rows: bool = False
    # Whether the ids were guessed from a few rows.
    unsure_of_ids: bool = False

    @cached_property
    def overlap(self) -> dict[Any, float]:
        """For each column of ``votes``, the share of its cells whose value another has too."""
        return overlap_of(self.votes, self.kind)

    @property
    def id_names(self) -> list[Any]:
        return [] if self.id_name is None else [self.id_name]

    @property
    def left_out(self) -> list[Any]:
        return [name for name in self.columns if name not in self.votes and name != self.id_name]

    @property
    def sharing(self) -> list[Any]:
        """The columns of ``votes`` that mostly use the others' values."""
        return [name for name, share in self.overlap.items() if share >= 0.5]

    def name_of(self, column: Any) -> Any:
        """The annotator whose votes a column holds."""
        return self.renamed.get(column, column)

    def keeping(self, names: Sequence[Any]) -> "WideTable":
        """The table with votes in just these columns."""
        if list(names) == list(self.votes):
            return self
        return replace(self, votes={n: self.votes.get(n) or self.columns[n] for n in names})

    def turned(self, people: Any | None) -> "WideTable":
        """The table with a row per annotator, whom the column ``people`` names."""
        ids = self.table.row_ids() if people is None else encode(self.table[people], sort=False)
        votes = {name: column for name, column in self.votes.items() if name != people}
        return replace(
            self, id_name=people, ids=ids, votes=votes, by_rows=True, unsure_of_ids=False
        )

    def checked_for_strangers(self, *, declared: bool, spared: Collection[str]) -> "WideTable":
        """Warn of columns that hardly use the others' classes. They stay only if ``declared``."""
        strangers = [
            name
            for name, share in self.overlap.items()
            if share < 0.1
            and self.votes[name].count_filled() >= _FEW
            and id_text(self.name_of(name)) not in spared
        ]
        if not strangers or not self.shares_classes():
            return self
        words = "range of numbers" if self.kind == "numeric" else "classes"
        cause = f"The columns {show_some(strangers)} hardly use the others' {words}"
        if declared:
            warn(f"{cause}, but were read as annotators. Choose others with {option('columns')}.")
            return self
        warn(f"{cause}, and were left out. If they are annotators, use {option('columns')}.")
        return self.keeping([name for name in self.votes if name not in strangers])

    def shares_classes(self) -> bool:
        """Whether two columns or more use each other's values."""
        return len(self.sharing) >= 2

    def is_plausible(self) -> bool:
        """Whether the cells show that the table is wide, where nobody has said so."""
        shares = list(self.overlap.values())
        if self.id_name is None:
            return self.shares_classes() and min(shares) >= 0.5 and not self.left_out
        distinct = len(self.ids.values) / max(self.ids.count_filled(), 1)
        if self.shares_classes():
            return distinct > 0.6
        # A few rows need not agree at all, so their header has to decide.
        few = distinct == 1 and len(self.ids.values) < (_FEW if any(shares) else 3)
        named = names_items(self.id_name) and not ranked_names(self.votes, "annotator")
        return few and named and len(self.votes) >= 2


def propose_wide(table: Table, options: ReadOptions, log: ReadLog) -> WideTable:
    """Tell the ids and the annotators of a table from its text, notes and gold."""
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise InputError(f"Several columns are called {show_some(repeated)}. Rename them.")
    kind, by_rows = options.kind, options.annotator is not None
    if by_rows:
        given = require_name(table.columns, options.annotator, "annotator")
    else:
        table, given = with_one_item(table, options.item, log)
    names = table.columns
    chosen = _chosen(names, options.columns) or names
    renamed = {} if options.label is None else question_columns(chosen, options.label)
    chosen = list(renamed) or chosen
    plain = [name for name in names if not is_incidental(name)]
    columns = {
        name: encode(table[name], sort=False)
        if name in (*plain[:1], names[0], given) or names_items(name)
        else encode_labels(table[name], kind, sort=False)
        for name in names
    }
    id_name = given
    if given is None:
        taken = set(chosen) if len(chosen) < len(names) else set()
        id_name = find_ids(table, columns, taken, options)
    ids = table.row_ids() if id_name is None else columns[id_name]
    proposed = {name: columns[name] for name in chosen if name != id_name}
    guessed = given is None and id_name is not None and not names_items(id_name)
    unsure = guessed and len(ids.codes) < 2 * _FEW and id_name in plain[:1] and chosen == names
    votes = proposed
    if not options.columns:
        proposed = _by_name_and_value(proposed, renamed, options, log)
        votes = _less_ids_and_text(proposed, kind)
    if kind == "numeric":
        votes = _number_columns(table, list(votes))
        if guessed and len(steps := np.unique(np.diff(sample_numbers(ids)))) > 1:
            unsure |= steps[0] > 0 and overlap_of(columns, kind)[id_name] >= 0.5
    return WideTable(
        table,
        kind,
        columns,
        id_name,
        ids,
        proposed,
        votes,
        renamed,
        by_rows=by_rows,
        unsure_of_ids=unsure,
    )


def _chosen(names: list[Any], patterns: Sequence[Any]) -> list[Any]:
    """The columns that the user names. In a pattern, only * and ? are special."""
    chosen = set()
    for pattern in patterns:
        glob = str(pattern).casefold().replace("[", "[[]")
        found = [name for name in names if name == pattern]
        found = found or [name for name in names if fnmatchcase(str(name).casefold(), glob)]
        if not found and (name := find_name(names, pattern)) is not None:
            found = [name]
        if not found:
            raise InputError(
                f"No column matches {pattern!r} ({option('columns')}). The columns are "
                f"{show_some(names, 20)}."
            )
        chosen.update(found)
    return [name for name in names if name in chosen]


def _by_name_and_value(
    columns: dict[Any, Encoded], renamed: dict[Any, str], options: ReadOptions, log: ReadLog
) -> dict[Any, Encoded]:
    """Leave out gold, and what is named as a note or a time unless its cells are plainly votes."""
    columns = {n: c for n, c in columns.items() if not is_reference(renamed.get(n, n))}
    aside = [n for n in columns if is_incidental(renamed.get(n, n))]
    if not aside:
        return columns
    sample = Sample.of(columns, options.missing)
    varied = {name for name, column in columns.items() if mostly_distinct(column, _FEW)}
    voters = [j for j, name in enumerate(columns) if name not in aside and name not in varied][:20]
    alone = not voters and all(name in aside or holds_words(columns[name]) for name in columns)
    usual = sample.mean_accord(list(combinations(voters, 2)))
    # A column such as "ana_comment" goes with somebody's votes.
    owners = tuple(str(sample.names[k]) for k in voters if len(str(sample.names[k])) > 1)
    for j, name in enumerate(sample.names):
        others = voters or [k for k in range(len(columns)) if k != j]
        if name not in aside or sample.share_within(j, others) < 0.9 or len(sample.classes(j)) < 2:
            continue
        if str(name).startswith(owners):
            continue
        chance = min(2.5 / len(sample.codes) ** 0.5, 0.9)
        agrees = sample.mean_accord([(j, k) for k in others]) >= max(0.4, usual - 0.2, chance)
        counted = options.input_format == "counts" and not is_index(name)
        if not counted and name not in varied and (agrees or alone or not sample.is_numeric([j])):
            aside.remove(name)
            log.note(f"The column {name!r} was read as labels, since it holds the others' classes.")
    return {name: column for name, column in columns.items() if name not in aside}


def _less_ids_and_text(columns: dict[Any, Encoded], kind: str) -> dict[Any, Encoded]:
    if kind == "numeric":
        return {name: column for name, column in columns.items() if not holds_words(column)}
    overlap = overlap_of(columns, kind)
    return {
        name: column
        for name, column in columns.items()
        if not (mostly_distinct(column) and overlap[name] < 0.5)
        and not (is_free_text(column, 1) and len(column.codes) >= 2 * _FEW and not overlap[name])
    }


def _number_columns(frame: Any, names: list[Any]) -> dict[Any, Encoded]:
    """If one column is not plain, all stay text: its commas may show what "1.200" means."""
    columns = {name: encode_labels(frame[name], "numeric") for name in names}
    if all(isinstance(column, Numbers) for column in columns.values()):
        return columns
    return {name: encode(frame[name], sort=False) for name in names}
