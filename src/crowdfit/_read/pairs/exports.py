"""Reads the comparisons in a platform's export. The platform's own reader finds the work."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from crowdfit._columns.encode import encode
from crowdfit._core.errors import InputError, naming_file, show_some
from crowdfit._core.read_log import ReadLog
from crowdfit._read.exports import PLATFORMS
from crowdfit._read.exports.collect import collect
from crowdfit._read.exports.work import Reading, Work, as_list, as_object, data_of, keyword, objects
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text
from crowdfit._read.options import ReadOptions
from crowdfit._read.pairs.rows import LEFT, RIGHT, PairRows, read_answers
from crowdfit._read.pairs.sides import find_sides, side_candidates, side_letters

_DECISIONS = ("accept", "reject")


class _Task(NamedTuple):
    """What one work was about."""

    id: Any
    data: Record
    # The two items, where the answer's own form names them.
    offered: tuple[Any, Any] | None


def export_rows(
    platform: str, documents: list[Document], options: ReadOptions, log: ReadLog
) -> PairRows:
    """The comparisons in all of one platform's documents."""
    offered: dict[int, tuple[Any, Any] | None] = {}
    works: list[Work] = []

    def read(document: Document, reading: Reading) -> Iterator[Work]:
        for given in PLATFORMS[platform].read(document, reading):
            work, offered[id(work)] = _plain_work(given, platform)
            works.append(work)
            yield work

    batch = collect(platform, read, documents, options, log)
    data = data_of(batch.works, works)
    voted = [_Task(w.item, own, offered[id(w)]) for w, own in zip(batch.works, data, strict=True)]
    with naming_file(*batch.origins[:3]):
        names = _side_fields(voted, options)
        words = [] if names is None else [names, *filter(None, [side_letters(*names)])]
        left, right = map(encode, zip(*(_sides(task, names) for task in voted), strict=True))
        answers = read_answers(
            left,
            right,
            batch.label,
            words,
            options.missing,
            lambda row: f"the task {show_some([voted[row].id])}",
        )
    if names is not None:
        log.note(f"The things compared are in the fields {show_some(names)}.")
    # An id that several exports give to different pairs cannot place its gold.
    pairs_of = defaultdict(set)
    for task in voted if batch.gold else ():
        pairs_of[task.id].add(_sides(task, names))
    known = [(min(pairs_of[task]), label) for task, label in batch.gold if len(pairs_of[task]) == 1]
    return PairRows(batch.annotator, left, right, answers, _gold(known, words))


def _side_fields(tasks: list[_Task], options: ReadOptions) -> tuple[Any, Any] | None:
    """The fields that name the items, or None if only the answers' form does."""
    names = list(dict.fromkeys(name for task in tasks for name in task.data))
    unnamed = options.left is None and options.right is None
    if unnamed and all(task.offered for task in tasks):
        # Fields that only hold the options' content are named after them, as "A" and "B" are.
        offered = {str(side) for task in tasks for side in task.offered or ()}
        letters = {side.lower() for side in offered} <= {"a", "b", "left", "right"}
        if not (letters and side_candidates(name for name in names if name not in offered)):
            return None
        names = [name for name in names if name not in offered]
    return find_sides(names, options.left, options.right)


def _sides(task: _Task, names: tuple[Any, Any] | None) -> tuple[str | None, str | None]:
    first, second = (task.offered or (None, None)) if names is None else map(task.data.get, names)
    return cell_text(first), cell_text(second)


def _gold(
    known: list[tuple[tuple[Any, Any], str]], words: list[tuple[Any, Any]]
) -> list[tuple[Any, Any]]:
    """Winners and losers. Gold that cannot be read is left out, as the user did not ask for it."""
    pairs = []
    for sides, label in dict.fromkeys(known):
        try:
            answer = read_answers(encode([sides[0]]), encode([sides[1]]), encode([label]), words)[0]
        except InputError:
            continue
        if answer in (LEFT, RIGHT):
            pairs.append(sides if answer == LEFT else (sides[1], sides[0]))
    return pairs


def _plain_work(work: Work, platform: str) -> tuple[Work, tuple[Any, Any] | None]:
    """The work with each answer as a single label, and the items that its form names."""
    if platform == "prodigy":
        return _prodigy_work(work)
    answers, offered = {}, None
    # A flat export offers the task's own fields as answers too, where nobody disagreed.
    sides = _side_names(tuple(work.data))
    for question in work.answers:
        if question not in sides:
            answers[question], ranked = _plain_answer(work.answers[question])
            offered = offered or ranked
    return replace(work, answers=answers), offered


@lru_cache(maxsize=16)
def _side_names(fields: tuple[str, ...]) -> set[str]:
    return {name for pair in side_candidates(fields) for name in pair}


def _plain_answer(answer: Any) -> tuple[Any, tuple[Any, Any] | None]:
    """Label Studio's ``selected``, or the first of a ranking of two."""
    members = as_list(answer)
    if len(members) == 1 and "selected" in as_object(members[0]):
        return members[0]["selected"], None
    if len(members) != 2:
        return answer, None
    ranks = [as_object(member).get("rank", "") for member in members]
    values = [cell_text(as_object(member).get("value", member)) or "" for member in members]
    if not all(isinstance(rank, int) for rank in ranks):
        ranks = [1, 2]
    winner = "tie" if ranks[0] == ranks[1] else values[ranks.index(min(ranks))]
    # A ranking does not record the order shown.
    return winner, (min(values), max(values))


def _prodigy_work(work: Work) -> tuple[Work, tuple[Any, Any] | None]:
    record = work.fields
    mapping = {str(key): str(value) for key, value in as_object(record.get("mapping")).items()}
    mapping |= {value: key for key, value in mapping.items()}
    if all(decision in mapping for decision in _DECISIONS):
        # In the compare view, accept and reject each stand for one of the two outputs.
        winner = mapping.get(keyword(record.get("answer")))
        work = replace(work, answers={"answer": winner}, dropped=None if winner else "skipped")
        return work, (mapping["accept"], mapping["reject"])
    options = objects(record.get("options"))
    # A number is only the option's place in its task.
    named = {
        cell_text(each.get("id")): each.get("text" if isinstance(each.get("id"), int) else "id")
        for each in options
    }
    sides = [name for name in named.values() if keyword(name) != "tie"]
    if len(sides) != 2:
        return work, None
    answers = {}
    for question, answer in work.answers.items():
        chosen = [named.get(cell_text(each), each) for each in as_list(answer)]
        answers[question] = "tie" if len(chosen) > 1 else chosen
    return replace(work, answers=answers), (sides[0], sides[1])
