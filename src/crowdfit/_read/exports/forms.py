"""Tells from a question's answers whether they are classes, numbers, text or regions."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from crowdfit._columns.cells import MISSING_MARKERS, listed_labels
from crowdfit._columns.encode import encode
from crowdfit._columns.sets import split_cells
from crowdfit._core.errors import InputError
from crowdfit._read.exports.work import Form
from crowdfit._read.tables.headers import is_aside, is_index, words_of
from crowdfit._read.values import is_free_text, mostly_distinct, sample_numbers

# Enough answers to show what they are.
_SAMPLE = 5000
_RECORDS = re.compile(r"""\s*(\[\s*\[\s*[\d"'-]|\[?\s*\{\s*["'])""")
_PLACE = re.compile(
    r"""\A\s*\[\s*\[\s*-?\d|["'](regions|start(_?offset)?|x1?|left|points|coordinates|shape)["']"""
    r"\s*:",
    re.IGNORECASE,
)
_RANK = re.compile(r"""["']rank["']\s*:""")
_CLASS_NAME = re.compile(r"[^\d\s/]+( [^\d\s/]+)?|\d{1,2}")
_COMMENT = re.compile(r"(comment|note|remark|reason|explanation)s?|feedback|rationale")
_TIMING = ("time", "timestamp", "duration", "seconds", "weight", "at")


@dataclass
class Question:
    """A question, or a column that may be one, and the first answers to it."""

    name: str
    # What the platform says that it is.
    declared: Form | None = None
    # Whether nothing shows that annotators filled it in, so that it may be the items' own data.
    may_be_data: bool = False
    count: int = 0
    # The item, the annotator and the answer as text.
    sample: list[tuple[Any, Any, str]] = field(default_factory=list)

    def add(self, item: Any, annotator: Any, label: str) -> None:
        """Take in one answer."""
        if label.strip().lower() not in MISSING_MARKERS:
            self.count += 1
            if self.count <= _SAMPLE:
                self.sample.append((item, annotator, label))

    @cached_property
    def labels(self) -> list[str]:
        """The answers. Data that came with an item counts once."""
        return self._per_item if self.may_be_data else [label for _, _, label in self.sample]

    @cached_property
    def _per_item(self) -> list[str]:
        return [label for _, label in dict.fromkeys((own[0], own[2]) for own in self.sample)]

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether most of the answers are numbers."""
        if not self.labels:
            return False
        numbers = sample_numbers(encode(self.labels, sort=False))
        return bool(np.isfinite(numbers).sum() > len(numbers) / 2)

    def form(self, most_answers: int, kind: str = "nominal") -> Form:
        """What the answers are, given the most answers that any question has."""
        if self.declared in (Form.REGIONS, Form.NUMBER, Form.PAIR):
            return self.declared
        if self.declared is Form.RANKING:
            # The reader of comparisons has already turned a ranking of two into its winner.
            return Form.RANKING if any(own[0] == "[" for own in self.labels) else Form.PAIR
        if records := [label for label in self.labels if _RECORDS.match(label)]:
            if any(_PLACE.search(label[:400]) for label in records):
                return Form.REGIONS
            if len(records) > len(self.labels) / 10:
                return Form.RANKING if _RANK.search(records[0]) else Form.RECORDS
        # A name of a few words describes a field. A sentence is a question, however it ends.
        words = words_of(self.name.rpartition(": ")[2])
        is_short = 0 < len(words) <= 3 and words[0] not in ("is", "has", "any", "contains")
        last = words[-1] if words else ""
        if is_short and (last == "confidence" or (last in _TIMING and self.holds_numbers)):
            return Form.ASIDE
        if self.declared is Form.CHOICE:
            return Form.CHOICE
        if kind == "multi-label" and self.declared is None and self._join_few_classes():
            return Form.CHOICE
        named_aside = is_short and is_aside(self.name)
        if self.holds_numbers:
            is_data = self.may_be_data and (is_index(self.name) or named_aside)
            return Form.NUMBER if is_data or self._seldom_recur() else Form.CHOICE
        if self._are_orders():
            return Form.RANKING
        optional = is_short and (self.count < 0.9 * most_answers or self._unshared() > 0.2)
        if _COMMENT.fullmatch(last) and (optional or self._unshared() > 0.5):
            return Form.COMMENT
        if self.declared is Form.TEXT or self._are_text(named_aside):
            return Form.TEXT
        return Form.CHOICE

    def has_few_classes(self) -> bool:
        """Whether a few short answers recur over the items, as when people type a class."""
        distinct = set(self.labels)
        short = all(len(label.split()) <= 2 for label in distinct)
        return short and 1 < len(distinct) <= len(self._per_item) / 3

    def _join_few_classes(self) -> bool:
        """Whether the answers are sets, which may all differ, of classes that recur."""
        try:
            sets, _ = split_cells(list(dict.fromkeys(self.labels)))
        except InputError:
            return False
        named = [name for own in sets for name in own]
        return len(named) > max(len(sets), 2 * len(set(named))) and not self._are_orders()

    def _seldom_recur(self) -> bool:
        """Nearly every answer differs or, as transcripts do, agrees only within its item."""
        return any(
            len(labels) >= least and len(set(labels)) >= 0.9 * len(labels)
            for labels, least in ((self.labels, 10), (self._per_item, 30))
        )

    def _are_text(self, named_so: bool) -> bool:
        distinct = list(dict.fromkeys(self.labels))
        if self._seldom_recur() or is_free_text(encode(self.labels, sort=False)):
            return True
        if self.may_be_data:
            recur = 1 < len(distinct) <= min(0.75 * len(self.labels), 10)
            return named_so and not (recur and all(map(_CLASS_NAME.fullmatch, distinct)))
        # An open question collects many answers of one person each, beside "none" and "ok".
        wordy = sum(len(label.split()) >= 3 for label in distinct) > len(distinct) / 2
        if len(distinct) >= 10 and wordy and self._unshared() > 0.8:
            return True
        all_differ = mostly_distinct(encode(self._per_item, sort=False), 3)
        return all_differ and len(distinct) > 3 and (wordy or named_so) and self._unshared() > 0.3

    def _unshared(self) -> float:
        """The share of the different answers that one person alone gave, or that came but once."""
        alone = len({annotator for _, annotator, _ in self.sample}) == 1
        givers = defaultdict(set)
        for item, annotator, label in self.sample:
            givers[label].add(item if alone or self.may_be_data else annotator)
        return sum(len(own) == 1 for own in givers.values()) / max(len(givers), 1)

    def _are_orders(self) -> bool:
        """Whether every answer lists the same things, and only their order differs."""
        distinct = set(self.labels)
        if len(distinct) < 2 or not all(label.startswith("[") for label in distinct):
            return False
        lists = [tuple(map(str, listed_labels(label) or ())) for label in distinct]
        return len(set(map(frozenset, lists))) == 1 < len(set(lists))
