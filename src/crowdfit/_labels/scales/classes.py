"""Decides which distinct labels are classes, which are the same class, and which are no vote."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdfit._columns.cells import MISSING_MARKERS, class_keys, listed_labels
from crowdfit._columns.encode import Encoded, encode, is_blank
from crowdfit._columns.ids import class_key, id_text, match_classes
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.limits import MAX_CLASSES
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.scales.base import declare_missing
from crowdfit._read.options import ReadOptions

_NO_VOTE_MARKERS = MISSING_MARKERS | {"-1", "-9", "-99", "-999", "skip", "skipped"}

# A label column this long that has a new value on nearly every row holds ids or free text.
_MANY_ROWS = 50


def clean_classes(values: Array, counts: Array, options: ReadOptions, log: ReadLog) -> Encoded:
    """The class of each distinct label, or -1 for no vote, given how many rows have each.

    The rows that become no vote are counted in ``log``.
    """
    declared = None if options.classes is None else _declared(options.classes)
    if declared is None:
        _check_not_free_text(values, counts)
    # Spellings may yet merge, but not by this much.
    _check_limit(len(values), 10 * MAX_CLASSES)
    protected = class_keys(() if declared is None else declared.tolist())
    labels = values.tolist()
    lists = [None if class_key(label) in protected else listed_labels(label) for label in labels]
    for position, members in enumerate(lists):
        if members is not None:
            lists[position] = members = _distinct_members(labels[position], members)
            labels[position] = "|".join(members)

    def drop(reason: str, positions: Sequence[int]) -> None:
        for position in positions:
            log.drop(reason, counts[position])
            labels[position] = None

    drop("blank label", [i for i, label in enumerate(labels) if is_blank(label)])
    markers = class_keys(options.missing)
    keys = {i: class_key(label) for i, label in enumerate(labels) if label is not None}
    drop("missing-value marker", [i for i, key in keys.items() if key in markers])
    keys = {i: key for i, key in keys.items() if key not in markers}
    known = {*keys.values(), *protected}
    several = [
        i
        for i, key in keys.items()
        if key not in protected and (len(lists[i] or ()) > 1 or _joins_classes(labels[i], known))
    ]
    if several and options.multi_label == "error":
        raise InputError(
            f"{counts[several].sum():,} of the answers give several labels at once, such as "
            f"{show_some((labels[i] for i in several), 3)}, and these were read as one class a "
            f"vote. If several classes can apply to an item, use {option('kind', 'multi-label')}. "
            f"Otherwise use {option('multi_label', 'drop')} to leave them out, or "
            f"{option('multi_label', 'combine')} to make each such answer a class of its own. If "
            f"each answer ranks two things, use {option('kind', 'pairwise')}."
        )
    if options.multi_label == "drop":
        drop("several labels", several)
    elif several:
        _merge_orders(labels, several)
    cleaned = (
        _match_declared(labels, declared)
        if declared is not None
        else _merge_spellings(values, labels, counts, log)
    )
    _check_limit(len(cleaned.values), MAX_CLASSES)
    if declared is None:
        _warn_of_markers(cleaned.values)
        _warn_of_garbling(cleaned.values)
    return cleaned


def _distinct_members(label: Any, members: list[Any]) -> list[str]:
    if any(isinstance(member, dict) for member in members):
        raise InputError(
            f"The labels hold records, such as {show_some([label])}, and crowdfit takes one class "
            f"a vote. Name the column or question that holds the class with {option('label')}."
        )
    return sorted({id_text(member) for member in members if not is_blank(member)})


def _joins_classes(label: Any, known: set[str]) -> bool:
    """Whether a label such as "bug|billing" is made of others, unlike "Yes, clearly"."""
    for separators, enough in ((r"\|", any), (r"[,;#\n]", all)):
        parts = [key for part in re.split(separators, id_text(label)) if (key := class_key(part))]
        if len(parts) > 1 and enough(part in known for part in parts):
            return True
    return False


def _merge_orders(labels: list[Any], several: list[int]) -> None:
    """Make "a|b" and "b|a" one combination."""
    first: dict[frozenset[str], Any] = {}
    for position in several:
        parts = frozenset(map(class_key, re.split(r"[|\n,;#]", labels[position])))
        labels[position] = first.setdefault(parts, labels[position])


def _declared(classes: Sequence[Any]) -> Array:
    if isinstance(classes, str):
        raise InputError(f"classes must be a list of classes, not the text {classes!r}.")
    return encode(list(classes), sort=False).values


def _match_declared(labels: list[Any], declared: Array) -> Encoded:
    given = encode(labels)
    positions = match_classes(given.values, declared)
    if (positions < 0).any():
        raise InputError(
            f"The labels {show_some(given.values[positions < 0])} are not among the classes "
            f"{show_some(declared, 20)}. Add them to {option('classes')}, correct them, or declare "
            f"them no vote with {option('missing')}."
        )
    return given.recode(positions, declared)


def _merge_spellings(values: Array, labels: list[Any], counts: Array, log: ReadLog) -> Encoded:
    groups = defaultdict(list)
    for position, label in enumerate(labels):
        if label is not None:
            groups[class_key(label)].append(position)
    merged = list(labels)
    notes = []
    for key, positions in groups.items():
        usage: Counter[Any] = Counter()
        for position in positions:
            label = labels[position]
            tidy = unicodedata.normalize("NFC", label.strip()) if isinstance(label, str) else label
            usage[tidy] += int(counts[position])
        # The shortest way to write a number, or else the commonest spelling; plain ones win ties.
        numeric = re.fullmatch(r"[+-]?[\d.]+", key) is not None
        chosen = max(usage, key=lambda s: (numeric and id_text(s) == key, usage[s], s == key))
        for position in positions:
            merged[position] = chosen
        spellings = [labels[position] for position in positions]
        if len(set(spellings)) > 1:
            notes.append(f"{show_some(dict.fromkeys(spellings))} as {show_some([chosen])}")
    if notes:
        log.note(
            "Spellings of one class were merged: "
            f"{'; '.join(notes[:10])}{'; ...' if len(notes) > 10 else ''}. To keep them apart, "
            f"list them with {option('classes')}."
        )
    if merged == values.tolist():
        return Encoded(np.arange(len(values), dtype=np.int32), values)
    return encode(object_array(merged))


def _check_not_free_text(values: Array, counts: Array) -> None:
    rows, distinct = int(counts.sum()), np.count_nonzero(counts)
    if rows >= _MANY_ROWS and distinct >= 0.9 * rows:
        raise InputError(
            f"The label column has {distinct:,} different values in {rows:,} rows "
            f"({show_some(values, 3)}), so it holds ids, measurements or free text rather than "
            f"classes. For measurements, use {option('kind', 'numeric')}. Otherwise name the "
            f"column that holds the class with {option('label')} or, if these are the classes "
            f"(the limit is {MAX_CLASSES:,}), list them with {option('classes')}."
        )


def _check_limit(distinct: int, most: int) -> None:
    if distinct > most:
        raise InputError(
            f"The label column has {distinct:,} different values, and the limit is {MAX_CLASSES:,} "
            f"classes. Name the column that holds the class with {option('label')}."
        )


def _warn_of_garbling(classes: Array) -> None:
    """UTF-8 that was once opened as Windows-1252 and saved again is valid, but spelled anew."""
    texts = {value for value in classes.tolist() if isinstance(value, str) and not value.isascii()}
    for text in sorted(texts):
        if (twin := text.encode(errors="replace").decode("cp1252", errors="replace")) in texts:
            warn(
                f"{show_some([text, twin])} were read as two classes, but look like one in two "
                "encodings. Correct the garbled spelling."
            )


def _warn_of_markers(classes: Array) -> None:
    keys = [class_key(value) for value in classes.tolist()]
    suspects = set(_NO_VOTE_MARKERS)
    # A sign or a scale that is symmetric about zero is no marker.
    if "+" in keys:
        suspects -= {"-", "--"}
    if "-2" in keys or set(keys) in ({"-1", "1"}, {"-1", "+1"}, {"-1", "0", "+1"}):
        suspects -= {"-1", "-9"}
    if found := [value for value, key in zip(classes, keys, strict=True) if key in suspects]:
        warn(
            f"{show_some(found)} was read as a class, but looks like a missing-value marker. If it "
            f"means no vote, {declare_missing(show_some(found[:1]))}; if it is a class, "
            f"listing the classes with {option('classes')} ends this warning."
        )


def added_by_gold(names: Array, classes: Array) -> list[Any]:
    """The classes that only gold names. It is refused if it names none of the others."""
    unknown = names[match_classes(names, classes) < 0]
    if len(classes) and len(unknown) == len(names) > 0:
        raise InputError(
            f"The gold labels ({show_some(unknown)}) are none of the classes "
            f"({show_some(classes)}). Spell them as the annotators did, or list every class "
            f"with {option('classes')}."
        )
    if added := list({class_key(name): name for name in unknown.tolist()}.values()):
        warn(f"Gold has classes that no annotator used: {show_some(added)}. They were added.")
    return added


def true_classes(truth: Any) -> Encoded:
    """The truth, with spellings of one class merged as they are in labels."""
    given = encode(truth)
    # A true class such as -1 is no sign of a missing vote.
    with collecting_warnings(quietly=True):
        options = ReadOptions(multi_label="combine")
        classes = clean_classes(given.values, given.counts(), options, ReadLog())
    true = given.recode(classes.codes, classes.values)
    if len(true.values) < 2 or (true.codes < 0).any():
        raise InputError("A simulation needs a true class for every item, and two classes or more.")
    return true
