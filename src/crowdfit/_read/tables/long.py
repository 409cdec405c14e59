"""Finds the item, annotator and label columns of a table with one row per label.

A ``frame`` here is anything with ``columns``, a length, and columns taken by name.
"""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from crowdfit._columns.encode import Encoded, encode, is_frame, is_pandas
from crowdfit._columns.measured import encode_labels
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.tables.headers import (
    find_name,
    is_aside,
    is_index,
    is_reference,
    is_text,
    name_key,
    ranked_names,
)

_ROWS_WORTH_THREADS = 100_000


def find_column(
    frame: Any, role: str, given: str | None = None, taken: Collection[Any] = ()
) -> Any | None:
    """The name of the column that plays ``role``, or None if no name suggests it."""
    names = list(frame.columns)
    if given is None:
        groups = ranked_names([name for name in names if name not in taken], role)
        return _only(groups[0], role) if groups else None
    name = find_name(names, given)
    if name is None:
        raise InputError(
            f"There is no column {given!r} ({option(role)}). "
            f"The columns are {show_some(names, 20)}."
        )
    return _only([other for other in names if other == name], role)


def require_column(frame: Any, role: str, given: str | None = None) -> Any:
    """The name of the column that plays ``role``."""
    name = find_column(frame, role, given)
    if name is None:
        raise _no_column(frame, role)
    return name


def find_roles(frame: Any, given: Mapping[str, str | None], log: ReadLog) -> dict[str, Any]:
    """The column for each role in ``given``, which holds the user's choice or None."""
    found = {
        role: find_column(frame, role, name) for role, name in given.items() if name is not None
    }
    if len(set(found.values())) < len(found):
        raise InputError(
            f"{option('item')}, {option('annotator')} and {option('label')} must name different "
            "columns."
        )
    for role in ("annotator", "label"):
        if role in given and role not in found:
            found[role] = find_column(frame, role, taken=found.values())
    if "item" not in found:
        found["item"] = _find_item(frame, found.values(), repeated="annotator" in given)
    if "annotator" in given and found["annotator"] is None:
        raise _no_column(frame, "annotator")
    for role in ("item", "label"):
        if found[role] is None:
            found[role] = _remaining_column(frame, role, found)
    others = [name for name in frame.columns if name not in found.values()]
    if given["label"] is None and (rivals := ranked_names(others, "label")):
        warn(
            f"The labels were read from the column {found['label']!r}. If they are in "
            f"{show_some(rivals[0])}, say so with {option('label')}."
        )
    if any(given[role] is None and name_key(found[role]) != role for role in given):
        log.note("Columns: " + ", ".join(f"{role} is {found[role]!r}" for role in given) + ".")
    return found


def long_columns(
    frame: Any, item: str | None, annotator: str | None, label: str | None, log: ReadLog, kind: str
) -> tuple[Encoded, Encoded, Encoded]:
    """Encode a pandas or Polars frame with one row per label."""
    if not is_frame(frame):
        raise InputError(f"Expected a pandas or Polars data frame, not {type(frame).__name__}.")
    if is_pandas(frame) and all(name and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    given = {"item": item, "annotator": annotator, "label": label}
    names = find_roles(frame, given, log)
    with ThreadPoolExecutor(3 if len(frame) >= _ROWS_WORTH_THREADS else 1) as pool:
        labels = pool.submit(encode_labels, frame[names["label"]], kind)
        items, annotators = pool.map(encode, [frame[names["item"]], frame[names["annotator"]]])
    return items, annotators, labels.result()


def _only(candidates: list[Any], role: str, advice: str = "") -> Any:
    if len(candidates) > 1:
        raise InputError(
            f"The columns {show_some(candidates, 20)} could each be the {role}. Name one with "
            f"{option(role)}, or call it {role!r} and no other.{advice}"
        )
    return candidates[0]


def _find_item(frame: Any, taken: Collection[Any], *, repeated: bool) -> Any | None:
    names = [name for name in frame.columns if name not in taken]
    groups = ranked_names(names, "item")
    texts = [name for name in names if is_text(name)]
    if not groups:
        return _only(texts, "item") if texts else None
    best = _only(groups[0], "item")
    if repeated and name_key(best) in ("id", "uid", "uuid") and not _repeats(frame, best):
        # A different id on every row numbers the votes, if another column can name the items.
        for group in [*groups[1:], texts]:
            if candidates := [name for name in group if _repeats(frame, name)]:
                return _only(candidates, "item")
        if len(frame) >= 10 and len(names) > 1:
            warn(
                f"The item column {best!r} has a different value on every row, so no item has two "
                f"labels. If another column names the items, say so with {option('item')}."
            )
    return best


def _repeats(frame: Any, name: Any) -> bool:
    column = encode(frame[name])
    return len(column.values) < 0.95 * column.count_filled()


def _remaining_column(frame: Any, role: str, found: Mapping[str, Any]) -> Any:
    """The one column that is left for ``role`` once the others have theirs."""
    candidates = [
        name
        for name in frame.columns
        if name not in found.values()
        and not (is_aside(name) or is_index(name) or is_reference(name))
        and not (role == "label" and ranked_names([name], "item"))
    ]
    if not candidates or list(found.values()).count(None) > 1:
        raise _no_column(frame, role)
    return _only(
        candidates, role, f" If each annotator has a column, use {option('input_format', 'wide')}."
    )


def _no_column(frame: Any, role: str) -> InputError:
    message = (
        f"There is no {role} column among {show_some(frame.columns, 20)}. "
        f"Name it with {option(role)}, or call it {role!r} in the header row."
    )
    if role == "annotator":
        message += (
            f" If each annotator has a column, use {option('input_format', 'wide')} (or "
            "Annotations.from_wide). If each has a file, give all the files, or use "
            f"{option('input_format', 'per-annotator')}."
        )
    return InputError(message)
