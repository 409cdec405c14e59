"""Multi-label answers: a label is a set of classes, and its value is that set's row in a table."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdfit._columns.cells import class_keys
from crowdfit._columns.encode import Encoded, encode, is_blank
from crowdfit._columns.ids import class_key, id_text, match_classes
from crowdfit._columns.sets import EMPTY_SET, JOINER, listed_classes, split_cells
from crowdfit._columns.wording import count
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.scales.base import Scale
from crowdfit._labels.scales.classes import added_by_gold, clean_classes
from crowdfit._labels.scales.set_rows import fill_blanks, join_rows, one_class_each
from crowdfit._read.options import ReadOptions

# Items or annotators times classes. Each such table of floats takes 400 MB.
MAX_CELLS = 50_000_000
_WORDS_FOR_NONE = frozenset(
    {"none", "nothing", "none of the above", "none of these", "none apply", "none applies"}
    | {"no label", "no labels", "no tag", "no tags", "no class", "(none)", "none_of_the_above"}
)
_NEARLY_ALWAYS = 0.95


@dataclass(frozen=True)
class ClassSets(Scale):
    classes: Array
    members: Array  # (set, class) booleans; no two rows are alike
    # The keys of the answers that mean "no class applies". "" stands for a blank.
    none: frozenset[str] = frozenset()
    kind = "multi-label"
    blank = -1

    @classmethod
    def of(cls, classes: Array, named: Array) -> tuple[Self, Array]:
        """The scale of (answer, class) booleans, and each answer's value."""
        codes: dict[bytes, int] = {}
        packed = np.packbits(named, axis=1)
        values = np.array([codes.setdefault(row.tobytes(), len(codes)) for row in packed], np.int32)
        return cls(classes, named[np.unique(values, return_index=True)[1]]), values

    @classmethod
    def whole_labels(
        cls, item: Encoded, annotator: Encoded, label: Encoded, options: ReadOptions, log: ReadLog
    ) -> tuple[Encoded, Encoded, Encoded]:
        placed = (item.codes >= 0) & (annotator.codes >= 0)
        blanks = placed & (label.codes < 0)
        if options.none is None and blanks.any() and not any(map(means_none, label.values)):
            warn(
                f"{count(int(blanks.sum()), 'blank label')} counted as no answer. If a blank means "
                f"that no class applies, use {blank_option()}; without it, items that have no "
                "class are given one by the few who named any."
            )
        rows_are_classes = options.repeats in (None, "all") and one_class_each(label)
        if options.none is not None and is_blank(options.none):
            label = fill_blanks(label, blanks)
        if not rows_are_classes:
            return item, annotator, label
        pairs = item.codes.astype(np.int64) * len(annotator.values) + annotator.codes
        kept, label = join_rows(np.where(placed, pairs, -1), label)
        if n_joined := np.count_nonzero(~kept):
            log.note(
                f"Each row names one class, so an annotator's rows for one item were read as one "
                f"answer; {n_joined:,} of the rows joined another."
            )
        return item.rows(kept), annotator.rows(kept), label

    def whole_gold(self, item: Encoded, label: Encoded) -> tuple[Encoded, Encoded]:
        rows_are_classes, blanks = one_class_each(label), (item.codes >= 0) & (label.codes < 0)
        if "" in self.none:
            label = fill_blanks(label, blanks)
        elif blanks.any():
            warn(
                f"{count(int(blanks.sum()), 'blank gold label')} counted as no gold. Where no "
                f"class applies, write {EMPTY_SET}, or use {blank_option()}."
            )
        if not rows_are_classes:
            return item, label
        kept, label = join_rows(item.codes, label)
        return item.rows(kept), label

    @classmethod
    def parse(
        cls, labels: Array, counts: Array, options: ReadOptions, log: ReadLog
    ) -> tuple[Self, Array]:
        declared = class_keys(options.classes or ())
        if barred := [key for key in declared if JOINER in key]:
            raise InputError(f"{JOINER!r} joins classes, so {show_some(barred)} cannot be one.")
        none = set() if options.none is None else {class_key(options.none)}
        markers = class_keys(options.missing)
        if both := none & (markers | declared):
            raise InputError(
                f"{show_some(both)} is given to {option('none')}, so it cannot also be a class or "
                "a missing-value marker. Give it to one option."
            )
        answers, separator = split_cells(labels.tolist(), declared | none | markers)
        if separator:
            log.note(
                f"The classes of an answer were read as separated by {separator!r}. If it is part "
                f"of a class's name, list the classes with {option('classes')}."
            )
        voted = np.array([not own or not class_keys(own) <= markers for own in answers], dtype=bool)
        log.drop("missing-value marker", counts[~voted].sum())
        none |= _undeclared_none(answers, counts, declared | none | markers)
        if mixed := sum(
            int(n)
            for keys, n in zip(map(class_keys, answers), counts, strict=True)
            if keys & none and keys - none - markers
        ):
            warn(
                f"In {count(mixed, 'answer')}, {show_some(none)} stands beside a class. The class "
                "was kept."
            )
        answers = _without(answers, none | markers)
        uses: Counter[str] = Counter()
        for own, n in zip(answers, counts.tolist(), strict=True):
            uses.update(dict.fromkeys(own, n))
        names = encode(list(uses)).values
        plain = ReadOptions(classes=options.classes, multi_label="combine")
        cleaned = clean_classes(names, np.array([uses[n] for n in names], int), plain, log)
        column = dict(zip(names.tolist(), cleaned.codes.tolist(), strict=True))
        scale, values = cls.of(cleaned.values, _table(answers, column, len(cleaned.values)))
        return replace(scale, none=frozenset(none)), np.where(voted, values, -1).astype(np.int32)

    def parse_gold(self, labels: Array) -> tuple[Self, Array]:
        known = class_keys(self.classes.tolist())
        answers, _ = split_cells(labels.tolist(), known | self.none)
        none = self.none | _undeclared_none(answers, np.ones(len(answers)), known | self.none)
        answers = _without(answers, none)
        names = object_array(list(dict.fromkeys(name for own in answers for name in own)))
        added = added_by_gold(names, self.classes)
        classes = object_array(self.classes.tolist() + added) if added else self.classes
        column = dict(zip(names.tolist(), match_classes(names, classes).tolist(), strict=True))
        # The earlier sets come first, and so keep their values.
        earlier = np.pad(self.members, ((0, 0), (0, len(added))))
        scale, values = self.of(
            classes, np.vstack([earlier, _table(answers, column, len(classes))])
        )
        return replace(scale, none=self.none), values[len(earlier) :]

    def known(self, values: Array) -> Array:
        return values >= 0

    def labels(self, values: Array) -> Array:
        texts = set_texts(self.classes, self.members)
        return np.where(texts == "", EMPTY_SET, texts)[values]

    def check_fittable(self) -> None:
        if not len(self.classes):
            raise InputError(
                f"No answer names a class. Check the label column ({option('label')}) and "
                f"{option('none')}."
            )

    def __str__(self) -> str:
        none = f"; {EMPTY_SET} is the answer that none applies"
        has_none = not self.members.any(axis=1).all()
        return f"sets of {count(len(self.classes), 'class')}{none * has_none}"


def set_texts(classes: Array, named: Array) -> Array:
    """Each row of (row, class) booleans as its classes joined by a bar; blank for none."""
    scale, values = ClassSets.of(classes, named)
    names = object_array([id_text(name) for name in classes.tolist()])
    return object_array([JOINER.join(names[row]) for row in scale.members])[values]


def check_size(n_rows: int, what: str, n_classes: int) -> None:
    """Refuse a (row, class) table that would not fit in memory."""
    if n_rows * n_classes > MAX_CELLS:
        raise InputError(
            f"{n_rows:,} {what} times {n_classes:,} classes is past the limit of {MAX_CELLS:,}. "
            "Take the labels in parts, or leave out the rarest classes."
        )


def means_none(cell: object) -> bool:
    """Whether a cell says, without any option, that no class applies."""
    return listed_classes(cell) == [] or class_key(cell) in _WORDS_FOR_NONE


def blank_option() -> str:
    """The option that makes a blank mean that no class applies."""
    name = option("none")
    return f'{name}""' if name.endswith("=") else f'{name} ""'


def _without(answers: list[list[str]], keys: set[str] | frozenset[str]) -> list[list[str]]:
    names = {name for own in answers for name in own}
    dropped = {name for name in names if class_key(name) in keys}
    return [[name for name in own if name not in dropped] for own in answers]


def _table(answers: list[list[str]], column: dict[str, int], n_classes: int) -> Array:
    check_size(len(answers), "different answers", n_classes)
    named = np.zeros((len(answers), n_classes), dtype=bool)
    rows = np.repeat(np.arange(len(answers)), [len(own) for own in answers])
    columns = np.array([column[name] for own in answers for name in own], int)
    # A member that is itself empty, such as "[]", has no column.
    named[rows[columns >= 0], columns[columns >= 0]] = True
    return named


def _undeclared_none(answers: list[list[str]], counts: Array, taken: set[str]) -> set[str]:
    """Words such as "none" that stand alone, as no class of several would."""
    found = set()
    for name in sorted({name for own in answers for name in own}):
        if (key := class_key(name)) in _WORDS_FOR_NONE - taken:
            has, alone = np.array([(name in own, own == [name]) for own in answers]).T
            if counts[alone].sum() >= _NEARLY_ALWAYS * counts[has].sum():
                found.add(key)
                warn(
                    f"{show_some([name])} was read as the answer that no class applies. To confirm "
                    f"that, use {option('none', name)}. If it is a class of the annotators', list "
                    f"it with {option('classes')} where their labels are read; if it means no "
                    f"answer, give it to {option('missing')} there."
                )
    return found
