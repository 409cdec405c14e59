"""Reads column names that cross annotators with questions, such as G_Ana or rater1_fluency."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from crowdfit._core.errors import option, show_some
from crowdfit._core.notices import warn
from crowdfit._read.options import SeveralQuestions
from crowdfit._read.tables.headers import LEVELS, name_key, ranked_names
from crowdfit._read.tables.sample import Sample

_GAP = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[^\W\d_])|(?<=[^\W\d_])(?=\d)")
# How much better the columns of one question agree than those of two.
_MARGIN = 0.1


def _splits(name: Any) -> list[tuple[str, str]]:
    """Each way to cut a name in two, those at punctuation first."""
    text = str(name).rstrip("])")
    if LEVELS in text:
        first, _, second = str(name).partition(LEVELS)
        return [(first, second)]
    gaps = sorted(_GAP.finditer(text), key=lambda gap: not gap[0])
    return [
        (text[: g.start()], text[g.end() :]) for g in gaps if 0 < g.start() <= g.end() < len(text)
    ]


def question_columns(names: Sequence[Any], question: str) -> dict[Any, str]:
    """The columns that answer ``question``, each with the rest of its name."""
    for key in (str, name_key):
        sides = [
            {
                name: parts[1 - side]
                for name in names
                for parts in _splits(name)[::-1]
                if key(parts[side]) == key(question)
            }
            for side in (0, 1)
        ]
        if found := max(sides, key=len):
            return found
    return {}


def check_one_question(sample: Sample, *, by_rows: bool, chosen: bool, every: bool = False) -> None:
    """Refuse columns that answer several questions, or warn if the user has ``chosen`` them.

    A user who asks for ``every`` question has said that there are several.
    """
    if not (grid := _grid(sample.names)):
        return
    levels = [list(dict.fromkeys(parts[side] for parts in grid.values())) for side in (0, 1)]
    numbered = [all(re.search(r"\d", level) for level in own) for own in levels]
    people = [all(ranked_names([re.sub(r"\d", "", n)], "annotator") for n in own) for own in levels]
    pairs = list(combinations(list(grid)[:200], 2))
    alike = [
        sample.mean_accord([(a, b) for a, b in pairs if grid[a][side] == grid[b][side]])
        for side in (0, 1)
    ]
    if by_rows:
        # The columns cross items with questions, and only items are numbered.
        if numbered[0] == numbered[1]:
            return
        side, one_question = int(numbered[0]), False
    else:
        side = int(people[0]) if people[0] != people[1] else int(alike[1] > alike[0])
        if max(alike) < 2 * _MARGIN and numbered[0] != numbered[1]:
            side = int(numbered[0])
        across = sample.mean_accord([(a, b) for a, b in pairs if grid[a][side] != grid[b][side]])
        one_question = across > max(alike[side] - _MARGIN, 2 * _MARGIN) and not every
        # Names such as A1 and B2 are more often codes than questions.
        one_question |= (
            all(len(str(sample.names[j])) < 3 for j in grid) and alike[side] < across + 2 * _MARGIN
        )
    if every and not one_question:
        unclear = people[0] == people[1] and abs(alike[0] - alike[1]) < _MARGIN
        doubt = (
            f"{show_some(levels[side])} were taken for questions and {show_some(levels[1 - side])} "
            f"for {'items' if by_rows else 'annotators'}, but the cells do not show that. If it is "
            f"wrong, name the questions with {option('label')}."
        )
        others = [str(name) for j, name in enumerate(sample.names) if j not in grid]
        raise SeveralQuestions(
            levels[side], passed_over=others, doubt=doubt if unclear and not by_rows else ""
        )
    if not (one_question or chosen):
        raise SeveralQuestions(
            levels[side],
            f"The columns cross {show_some(levels[1 - side])} with several questions",
            f"If they all answer one question, choose them with {option('columns')}.",
        )
    if not (one_question and chosen):
        warn(
            f"The columns were read as answers to one question. If {show_some(levels[side])} are "
            f"different questions, choose one with {option('label')}."
        )


def _grid(names: Sequence[Any]) -> dict[int, tuple[str, str]]:
    """The two parts of the names that fill most of a grid, by their column."""
    splits = [_splits(name) for name in names]
    firsts, seconds = (Counter(parts[side] for own in splits for parts in own) for side in (0, 1))
    grid = {}
    for column, own in enumerate(splits):
        best = max(own, key=lambda p: min(firsts[p[0]], seconds[p[1]]), default=None)
        if best and min(firsts[best[0]], seconds[best[1]]) > 1:
            grid[column] = best
    sizes = [len({parts[side] for parts in grid.values()}) for side in (0, 1)]
    full = min(sizes) > 1 and len(grid) >= max(4, 0.6 * sizes[0] * sizes[1])
    # Cutting worker_1_2 or 1-10 gives numbers, and no question.
    worded = any(not part.isdigit() for parts in grid.values() for part in parts)
    return grid if full and worded else {}
