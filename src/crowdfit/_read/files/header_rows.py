"""Reads a header of several rows: merged cells, pandas' column levels, a survey's wordings."""

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from crowdfit._read.tables.headers import LEVELS, names_items

Row = Sequence[str | None]

_SAMPLE_ROWS, _SAMPLE_CELLS = 100, 50_000
NUMBER = re.compile(r"[+-]?[\d.,]*\d%?")
DIGIT = re.compile(r"\d")


def join_header(above: Row, header: Row, body: pl.DataFrame) -> tuple[list[str], int]:
    """The columns' names, and how many of the first rows of ``body`` are part of the header.

    ``above`` is the row over ``header``, which is a title unless the cells show otherwise.
    """
    sample = body.head(max(5, min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(body.width, 1)))).rows()
    upper, names, *rows = (_texts(row, body.width) for row in (above, header, *sample))
    used = 0
    if len(rows) > 1 and _is_lower_level(names, rows[0], rows[1:]):
        upper, names, used = names, rows[0], 1
    if (joined := _joined(upper, names)) is None:
        return names, next((n for n in (2, 1) if _are_wordings(rows[:n], rows[n:])), 0)
    # Under its column levels, pandas gives the index's names a row of their own.
    below = rows[used] if len(rows) > used + 1 else []
    index = [cell for cell in below if cell]
    named = all(names_items(cell) or not DIGIT.search(cell) for cell in index)
    if named and below[: len(index)] == index and 0 < len(index) < len(names) - 1:
        return index + joined[len(index) :], used + 1
    return joined, used


def _texts(row: Sequence[object], width: int) -> list[str]:
    cells = ["" if cell is None else str(cell).strip() for cell in row[:width]]
    return cells + [""] * (width - len(cells))


def _groups(upper: list[str], lower: list[str]) -> dict[str, list[int]]:
    """The columns under each upper cell that is merged or repeated over different lower ones."""
    groups, last = defaultdict(list), ""
    for position, (top, bottom) in enumerate(zip(upper, lower, strict=True)):
        last = top or (last if bottom else "")
        if last and bottom:
            groups[last].append(position)
    return {top: own for top, own in groups.items() if len({lower[i] for i in own}) == len(own) > 1}


def _crosses(groups: dict[str, list[int]], lower: list[str]) -> bool:
    """Whether the same lower cells come again under another upper one."""
    cells = [lower[position] for own in groups.values() for position in own]
    return len(set(cells)) < len(cells)


def _joined(upper: list[str], lower: list[str]) -> list[str] | None:
    if not (groups := _groups(upper, lower)):
        return None
    names = [bottom or top for top, bottom in zip(upper, lower, strict=True)]
    if not _crosses(groups, lower):
        is_title = upper[0] and (lower[0] or not names_items(upper[0]))
        return None if is_title else names
    for top, own in groups.items():
        for position in own:
            names[position] = f"{top}{LEVELS}{lower[position]}"
    return names


def _is_lower_level(upper: list[str], lower: list[str], rows: list[list[str]]) -> bool:
    if _joined(upper, lower) is None or (DIGIT.search(lower[0]) and DIGIT.search(rows[-1][0])):
        return False
    groups = _groups(upper, lower)
    crossed = _crosses(groups, lower)
    if crossed and not lower[0]:
        return True
    positions = [position for own in groups.values() for position in own]
    unseen = not any(row[i] == lower[i] for row in rows for i in positions)
    repeated = any(upper.count(top) > 1 for top in groups)
    return unseen and (crossed or not lower[0] or (repeated and not upper[0]))


def _are_wordings(first: list[list[str]], rows: list[list[str]]) -> bool:
    """Whether rows describe the columns: other words in every cell, over numbers or classes."""
    if not first or len(rows) < 2:
        return False
    closed = []
    for position, column in enumerate(zip(*rows, strict=True)):
        cells = [cell for cell in column if cell]
        if cells and (len(set(cells)) <= len(cells) / 2 or all(map(NUMBER.fullmatch, cells))):
            closed.append(position)
    seen = {"", *(cell for row in rows for cell in row)}
    for row in first:
        words = {row[i] for i in closed if row[i] not in seen and not NUMBER.fullmatch(row[i])}
        # An item's own data is new too, but stands beside a known annotator or class.
        if any(row[i] == other[i] != "" for i in closed for other in rows):
            return False
        if len(words) < max(3, 0.8 * len(closed), sum(map(bool, row)) / 3):
            return False
    return True
