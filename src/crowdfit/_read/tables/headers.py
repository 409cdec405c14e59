"""What a column's name says about its role."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from crowdfit._core.errors import InputError, option, show_some


def _keys(stems: str, *endings: str) -> frozenset[str]:
    return frozenset(stem + ending for stem in stems.split() for ending in endings or [""])


_OBJECTS = (
    "example sample instance unit object case document doc image img video clip file question "
    "ticket"
)
# The rest can as well be those who answered a form.
_THINGS = f"{_OBJECTS} subject record patient"
_PEOPLE = "worker rater judge labeler labeller coder observer assessor grader contributor evaluator"
# These can as well name one annotator's column in a wide table, or the author of an item.
_MAYBE_PEOPLE = "user reviewer reader participant respondent volunteer expert person model"

# For each role, sets of names from the surest to the least sure.
_RANKS = {
    "item": (
        _keys("item"),
        _keys("item", "id", "name", "no", "number"),
        _keys("task subject", "id"),
        _keys("task"),
        _keys("id uid uuid"),
        _keys(_THINGS, "id", "no", "number"),
        _keys("subject"),
        _keys(_THINGS, "", "name") | _keys("url imageurl path"),
    ),
    "annotator": (
        _keys("annotator"),
        _keys("annotator", "id"),
        _keys(_PEOPLE, "id"),
        _keys(_PEOPLE),
        _keys(f"annotator {_PEOPLE}", "name", "email")
        | _keys("annotated labeled labelled rated coded completed", "by"),
        _keys(_MAYBE_PEOPLE, "id"),
        _keys(_MAYBE_PEOPLE, "", "name", "email"),
    ),
    "label": (
        _keys("label"),
        _keys("labels answer response rating annotation judgment judgement vote verdict choice"),
    ),
    "gold": (
        _keys("gold golden true correct reference groundtruth", "label", "answer", "class")
        | _keys("gold truth groundtruth goldstandard gt ytrue"),
    ),
}
# How many of the ranks above settle a role whatever the column holds.
_SURE_RANKS = {"item": 5, "annotator": 5, "label": 2, "gold": 1}

_INDEX = _keys("index idx row unnamed0 indexlevel0")
_TEXT = _keys("text sentence content")
_MERGED = _keys("consensus majority final agreed adjudicated", "", "label", "vote")
_STATISTICS = _keys("mean average avg median mode minimum maximum sum total range agreement")
_ASIDE_WORDS = _keys(
    "text sentence content prompt title description url link comment comments note notes remark "
    "remarks feedback reason rationale explanation confidence weight time timestamp date "
    "created updated duration seconds"
)
# Joins the names from a header's two rows.
LEVELS = " / "
_POSITION = re.compile(r"\(column \d+\)$")
_PUNCTUATION = re.compile(r"[\W_]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PLATFORM_AFFIX = re.compile(
    r"^(answer\.|input[.:]|output:|data\.|fields\.|responses\.)|\.(label|responses)$", re.I
)


def positional_name(name: str, position: int) -> str:
    """A name for a column whose header is blank or taken; it has the same ``name_key``."""
    return f"{name} (column {position + 1})".lstrip()


def name_key(name: object) -> str:
    """A name without its case, spaces and punctuation: "Worker ID" is "worker_id"."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return _PUNCTUATION.sub("", _POSITION.sub("", text))


def find_name(names: Iterable[Any], given: object) -> Any | None:
    """The one of ``names`` that the user means by ``given``, if there is just one."""
    names = list(names)
    if given in names:
        return names[names.index(given)]
    for key in (name_key, lambda name: name_key(_PLATFORM_AFFIX.sub("", str(name)))):
        wanted = key(given)
        matches = [name for name in names if wanted and key(name) == wanted]
        if len(matches) == 1:
            return matches[0]
    return None


def require_name(names: Collection[Any], given: object, argument: str, noun: str = "column") -> Any:
    """As ``find_name``, for the value of an option, which must name one."""
    if (name := find_name(names, given)) is None:
        raise InputError(
            f"There is no {noun} {given!r} ({option(argument)}). The {noun}s are "
            f"{show_some(names, 40)}."
        )
    return name


def words_of(name: object) -> list[str]:
    """The words of "workerId" or "Worker ID", in lower case."""
    return [word.lower() for word in _WORD.findall(str(name))]


def ranked_names(names: Iterable[Any], role: str, *, sure: bool = False) -> list[list[Any]]:
    """The names that suggest ``role``, in groups that are equally likely, the likeliest first."""
    keyed = [(name, name_key(name)) for name in names]
    ranks = _RANKS[role][: _SURE_RANKS[role] if sure else None]
    groups = [[name for name, key in keyed if key in rank] for rank in ranks]
    if role == "item" and not sure:
        taken = frozenset().union(*_RANKS["item"], *_RANKS["annotator"])
        groups.append([name for name, key in keyed if key not in taken and _is_other_id(name)])
    return [group for group in groups if group]


def names_for(names: Iterable[Any], role: str) -> list[Any]:
    """The names that suggest ``role``, the likeliest first."""
    return [name for group in ranked_names(names, role) for name in group]


def count_roles(names: Iterable[Any]) -> int:
    """How many of item, annotator, label and gold these names suggest."""
    keys = {name_key(name) for name in names}
    return sum(any(keys & rank for rank in ranks) for ranks in _RANKS.values())


def is_index(name: object) -> bool:
    """Whether this is what pandas, R or a person calls a column of row numbers."""
    return name_key(name) in _INDEX or _POSITION.sub("", str(name)).strip() in ("", "#")


def is_text(name: object) -> bool:
    """Whether this names the item's own text, which can stand in for an id."""
    return name_key(name) in _TEXT


def names_items(name: object) -> bool:
    """Whether a column of this name can be taken for item ids without looking at its cells."""
    return bool(ranked_names([name], "item")) or is_index(name) or is_text(name)


def is_reference(name: object) -> bool:
    """Whether this names gold or a consensus, rather than somebody's votes."""
    return name_key(name) in _RANKS["gold"][0] | _MERGED


def names_objects(name: object) -> bool:
    """Whether this names things that get labels, and that could not have given them."""
    return name_key(name) in _keys(_OBJECTS, "", "id", "no", "number", "name")


def is_summary(name: object, *functions: str) -> bool:
    """Whether a word of this name is a statistic or a consensus, or short for one of ``functions``.

    Max and Min are people too, so they count only for the function that they are short for.
    """
    return any(
        word in _STATISTICS | _MERGED or any(word == function[:3] for function in functions)
        for word in words_of(name)
    )


def is_aside(name: object) -> bool:
    """Whether this names something that goes with a vote, such as its time or a comment."""
    *others, last = words_of(name) or [""]
    # "submitted_at" is a time, but "AT" is somebody's initials.
    return last in _ASIDE_WORDS or (last == "at" and bool(others))


def is_incidental(name: object) -> bool:
    """Whether this names row numbers, or what goes with a vote."""
    return is_index(name) or is_aside(name)


def plain_names(names: Iterable[Any]) -> list[Any]:
    """The names that leave a column free to hold items or answers."""
    return [name for name in names if not (is_incidental(name) or is_reference(name))]


def _is_other_id(name: object) -> bool:
    """Whether this is like "tweet_id", and not the id of a vote or of a batch."""
    words = words_of(name)
    not_items = _RANKS["label"][1] | _keys("label class row assignment batch project session job")
    return len(words) > 1 and words[-1] == "id" and words[-2] not in not_items
