"""The classes that a cell names, where an answer may name several."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from crowdfit._columns.cells import listed_labels
from crowdfit._columns.encode import is_blank
from crowdfit._columns.ids import class_key, id_text
from crowdfit._core.errors import InputError, option, show_some

JOINER = "|"
# How the answer "no class applies" is written where a blank would mean no answer.
EMPTY_SET = "[]"
_OTHER_SEPARATORS = (";", "\n", ",", "#")
_QUOTED = r"""'([^']*)'|"([^"]*)\""""
# As Python prints a set or a tuple, NumPy an array and R a vector.
_QUOTED_LIST = re.compile(rf"(?:[\[{{]|c?\()\s*(?:(?:{_QUOTED})[\s,]*)+[\]}})]")
_BARE_LIST = re.compile(r"\[[^\[\]]*\]|\{[^{}:]*\}")
_PART = re.compile(r"""[^|;,\n\[\]'"]+""")
_EMPTY = ("()", "set()", "character(0)")


def listed_classes(cell: object) -> list[str] | None:
    """The members of a cell that is a list, or a list written as text; otherwise None."""
    text = cell.strip() if isinstance(cell, str) else ""
    if text in _EMPTY:
        return []
    # Python would read ['a' 'b'] as ['ab'], so quoted members come first.
    if "\\" not in text and _QUOTED_LIST.fullmatch(text):
        return [single or double for single, double in re.findall(_QUOTED, text)]
    members = sorted(cell, key=str) if isinstance(cell, frozenset) else listed_labels(cell)
    if members is None and _BARE_LIST.fullmatch(text):
        inner = text[1:-1]
        parts = inner.split() if re.fullmatch(r"[\d\s]*", inner) else inner.split(",")
        return [part.strip().strip('"') for part in parts]
    if re.match(r"""\{\s*["']""", text) or any(isinstance(each, dict) for each in members or ()):
        raise InputError(
            f"The labels hold records, such as {show_some([cell])}, and not classes. Name the "
            f"column or question that holds the classes with {option('label')}."
        )
    return None if members is None else [_member(each) for each in members if not is_blank(each)]


def split_cells(
    cells: list[object], known: Collection[str] = ()
) -> tuple[list[list[str]], str | None]:
    """Each cell's classes, and the separator other than the bar that they were found to use.

    ``known`` holds the keys of classes, which are never split.
    """
    lists = [listed_classes(cell) for cell in cells]
    named = [
        _parts([id_text(cell)] if members is None else members, JOINER)
        for cell, members in zip(cells, lists, strict=True)
    ]
    if any(len(members) > 1 for members in named):
        return _split_strays(named, [members is None for members in lists], known)
    texts = {members[0] for members in named if members}
    alone = {*map(class_key, texts), *known}
    for separator in _OTHER_SEPARATORS:
        split = {text: _parts([text], separator) for text in texts if class_key(text) not in known}
        keys = {text: set(map(class_key, parts)) for text, parts in split.items()}
        uses = Counter(key for own in keys.values() for key in own)
        # "Yes, clearly" is one class, since its parts are met nowhere else.
        joined = [own for own in keys.values() if len(own) > 1]
        recurring = [own for own in joined if all(key in alone or uses[key] > 2 for key in own)]
        if recurring and (len(recurring) > len(joined) / 2 or any(own <= alone for own in joined)):
            split = {
                text: parts
                for text, parts in split.items()
                if any(uses[key] > 1 or key in known for key in keys[text])
            }
            return [split.get(own[0], own) if own else own for own in named], separator
    return named, None


def named_keys(cell: object) -> set[str]:
    """The keys of the classes that a cell may name. It is rough, and refuses nothing."""
    return set(map(class_key, _PART.findall(str(cell)))) - {""}


def _split_strays(
    named: list[list[str]], typed: list[bool], known: Collection[str]
) -> tuple[list[list[str]], str | None]:
    """Where bars are the rule, split the ``typed`` cells that join other classes another way."""
    names = {name for members in named for name in members}
    keys, found = {*map(class_key, names), *known}, None
    for separator in _OTHER_SEPARATORS:
        split = {
            name: parts
            for name in names
            if len(parts := _parts([name], separator)) > 1
            and class_key(name) not in known
            and set(map(class_key, parts)) <= keys
        }
        for row, own in enumerate(named if split else ()):
            if typed[row] and not split.keys().isdisjoint(own):
                named[row], found = [p for name in own for p in split.get(name, [name])], separator
    return named, found


def _parts(texts: Iterable[str], separator: str) -> list[str]:
    return [part.strip() for text in texts for part in text.split(separator) if part.strip()]


def _member(member: object) -> str:
    """A list within the list is a path down a taxonomy."""
    return " > ".join(map(id_text, member)) if isinstance(member, list) else id_text(member)
