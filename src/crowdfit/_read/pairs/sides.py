"""Finds the two columns or fields that name the items compared."""

from collections.abc import Iterable
from typing import Any

from crowdfit._core.errors import InputError, option, show_some
from crowdfit._read.tables.headers import is_aside, name_key, ranked_names, require_name

# What tells the two names apart, at their start or their end.
_MARKS = (("left", "right"), ("a", "b"), ("1", "2"), ("first", "second"), ("0", "1"), ("x", "y"))
# What the names share, from the surest to the least sure. Any other stem comes after these.
_STEMS = (
    {""},
    {"item", "itemid", "id"},
    {"model", "modelid", "modelname", "system", "systemid", "player", "team", "candidate"},
)


def side_candidates(names: Iterable[Any]) -> list[tuple[Any, Any]]:
    """The likeliest pairs of names, such as model_a and model_b. There may be none, or several."""
    keyed = {name_key(name): name for name in names}
    found: dict[int, list[tuple[Any, Any]]] = {}
    for first, second in _MARKS:
        for key, name in keyed.items():
            ends = [(key.removesuffix(first), "{}" + second)] if key.endswith(first) else []
            ends += [(key.removeprefix(first), second + "{}")] if key.startswith(first) else []
            for stem, pattern in dict(ends).items():
                if (other := keyed.get(pattern.format(stem))) is not None and _may_be_items(stem):
                    rank = next((n for n, stems in enumerate(_STEMS) if stem in stems), len(_STEMS))
                    found.setdefault(rank, []).append((name, other))
    return found[min(found)] if found else []


def find_sides(names: Iterable[Any], left: str | None, right: str | None) -> tuple[Any, Any]:
    """The names that the user gives, or else the one pair that suggests itself."""
    names = list(names)
    both = f"{option('left')} and {option('right')}"
    if left is None and right is None:
        candidates = side_candidates(names)
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            shown = "; ".join(show_some(pair) for pair in candidates[:5])
            raise InputError(f"The items compared could be in {shown}. Choose with {both}.")
        raise InputError(
            f"Nothing among {show_some(names, 20)} says which two items were compared. Name the "
            f"two columns or fields with {both}, or call them 'left' and 'right'."
        )
    if left is None or right is None:
        raise InputError(f"Give both {both}, or neither.")
    sides = require_name(names, left, "left"), require_name(names, right, "right")
    if sides[0] == sides[1]:
        raise InputError(f"{both} must name different columns.")
    return sides


def side_letters(left: object, right: object) -> tuple[str, str] | None:
    """What tells two names apart, where that is "a" and "b"."""
    keys = name_key(left), name_key(right)
    return ("a", "b") if keys[0].endswith("a") and keys[1] == keys[0][:-1] + "b" else None


def _may_be_items(stem: str) -> bool:
    if stem in _STEMS[2]:
        return True
    return not (
        ranked_names([stem], "annotator")
        or stem in ("winner", "winnermodel")
        or (stem != "text" and is_aside(stem))
    )
