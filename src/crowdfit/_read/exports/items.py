"""Checks a platform's item ids against what the items hold, and mends those that mislead."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import PurePath

from crowdfit._core.errors import InputError, option, show_some
from crowdfit._read.exports.work import Reading, Work, joined
from crowdfit._read.files.json_text import cell_text
from crowdfit._read.files.sources import bare_name

# Label Studio puts these before an upload's name, and storage services sign each link anew.
_DISGUISE = re.compile(r"^/?(data/)?upload/\d+/[0-9a-f]{8}-|\?(X-Amz|X-Goog|sv=|Expires=).*")
_Key = tuple[PurePath | None, str]


def settle_items(parts: list[list[Work]], reading: Reading) -> None:
    """Give one item one id, and different items different ids. ``parts`` is the work by file."""
    works = [work for part in parts for work in part if work.item is not None]
    _add_context(works, reading)
    names = _content_fields(parts, reading)
    # A SageMaker job keeps its items' content in another file than its answers.
    contents: dict[_Key, str] = {}
    content_of = cache(_content)
    own = [content_of(*[cell_text(work.data.get(name)) for name in names]) for work in works]
    for work, content in zip(works, own, strict=True):
        if content is not None:
            contents.setdefault((work.export, work.item), content)
    found = [
        content or contents.get((work.export, work.item))
        for work, content in zip(works, own, strict=True)
    ]
    clashing = _clashing(works, found, reading) if reading.local_items else set()
    if cause := _why_by_content(works, found, clashing, names, reading):
        reading.warn(
            f"{cause}, so items were matched by {show_some(names)}. To keep the platform's ids, "
            f"give {option('item', reading.item_field)}."
        )
        reading.item_field = ", ".join(names)
        for work, content in zip(works, found, strict=True):
            work.item = content or work.item
    elif clashing:
        _keep_apart(works, found, clashing, reading)


def export_names(exports: Iterable[PurePath | None]) -> dict[PurePath | None, str]:
    """A short name for each export: its own, its folder's or both, whichever differ."""
    paths = {export: export or PurePath() for export in exports}
    for name in (bare_name, lambda p: p.parent.name, lambda p: f"{p.parent.name}/{p.name}"):
        names = {export: name(path) for export, path in paths.items()}
        if len(set(names.values())) == len(names):
            return names
    return {export: str(path) for export, path in paths.items()}


def _add_context(works: list[Work], reading: Reading) -> None:
    """Tell apart the things that share an id, such as two mentions in one text."""
    shown: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    for work in works:
        for name, value in work.context.items() if work.answers else ():
            shown[work.item, name].add(cell_text(value))
    example = None
    for work in works:
        differing = {k: v for k, v in work.context.items() if len(shown[work.item, k]) > 1}
        if (context := joined(differing.values())) is not None:
            example = work.item = f"{work.item} | {context}"
    if example is not None:
        reading.log.note(
            "Where one id stood for several things that were asked about, each became an item, "
            f"such as {show_some([example])}."
        )


def _content_fields(parts: list[list[Work]], reading: Reading) -> list[str]:
    """The fields that say what an item is: those that tell the items of each file apart."""
    tables = [{work.item: work.data for work in part if work.data} for part in parts]
    tables = [table for table in tables if table]
    names = dict.fromkeys(name for table in tables for data in table.values() for name in data)
    unique, varying, counters = [], {}, set()
    for name in names:
        columns = [[cell_text(data.get(name)) for data in table.values()] for table in tables]
        distinct = [set(filter(None, column)) for column in columns]
        if all(len(own) >= 0.9 * len(all_) for own, all_ in zip(distinct, columns, strict=True)):
            unique.append(name)
        if all(distinct) and max(map(len, distinct)) > 1:
            varying[name] = sum(map(len, distinct))
        if name in unique and all(map(str.isdecimal, distinct[0])):
            counters.add(name)
    # Row numbers tell items apart too, but change when the items are shuffled.
    if preferred := [name for name in unique if name not in counters]:
        return preferred
    # A flat export's other columns may hold answers, so only its most varied one is trusted.
    ranked = sorted(varying.keys() - counters, key=lambda name: (-varying[name], name))
    found = [name for name in varying if name in ranked]
    found = [name for name in found if name not in reading.answered or name == ranked[0]]
    # Categories, such as a source, are no content beside a number that names the item.
    most = max(map(varying.__getitem__, found), default=0)
    return found if not unique or most >= sum(map(len, tables)) / 2 else unique


def _content(*cells: str | None) -> str | None:
    return joined(_DISGUISE.sub("", (cell or "").strip()) for cell in cells)


def _clashing(works: list[Work], contents: list[str | None], reading: Reading) -> set[str]:
    """The ids that stand for different items."""
    meanings = defaultdict(set)
    # Where nothing shows the items, only jobs are known to number their own.
    by_job = not reading.local_annotators and not any(contents)
    for work, content in zip(works, contents, strict=True):
        if by_job or content is not None:
            meanings[work.item].add(content or work.export)
    return {item for item, own in meanings.items() if len(own) > 1}


def _why_by_content(
    works: list[Work],
    contents: list[str | None],
    clashing: set[str],
    names: list[str],
    reading: Reading,
) -> str | None:
    """Why the content is a better id than the platform's, if it is."""
    ids, people = defaultdict(set), defaultdict(set)
    votes: Counter[tuple[str, object]] = Counter()
    for work, content in zip(works, contents, strict=True):
        if content is not None and work.dropped is None:
            # Until the annotators are settled, each export may be another person's.
            person = cell_text(work.annotator), work.export if reading.local_annotators else None
            ids[content].add(work.item)
            people[work.item].add(person)
            votes[content, person] += 1
    reposted = [content for content, own in ids.items() if len(own) > 1]
    if len(ids) < 2 or not reposted:
        return None
    if len(clashing) > len(people) / 10:
        return "The files number the same items differently"
    seen_by = Counter(content for content, _ in votes)
    by_id = sum(len(own) > 1 for own in people.values()) / len(people)
    by_content = sum(count for (content, _), count in votes.items() if seen_by[content] > 1)
    if by_id < 0.1 and by_content >= votes.total() / 2:
        if len(votes) < 0.8 * votes.total():
            raise InputError(
                f"Hardly any {reading.item_field!r} was seen by two annotators, and the "
                f"{len(people):,} of them share {len(ids):,} values of {show_some(names)}. Say "
                f"which is the item: {option('item', names[0])} or "
                f"{option('item', reading.item_field)}."
            )
        return f"Each annotator saw the same items under another {reading.item_field!r}"
    if len(reposted) >= len(ids) / 5 and len(ids) >= len(people) / 5:
        reading.warn(
            f"{len(reposted):,} values of {show_some(names)} come under several ids, and were "
            f"read as different items. If they were posted again, give {option('item', names[0])}."
        )
    return None


def _keep_apart(
    works: list[Work], contents: list[str | None], clashing: set[str], reading: Reading
) -> None:
    """Put the export's name before each id that clashes, or before all if many do."""
    names = export_names(work.export for work in works)
    everywhere = len(clashing) > len({work.item for work in works}) / 10
    ids: dict[tuple[str, object], str] = {}
    taken: Counter[str] = Counter()
    for work, content in zip(works, contents, strict=True):
        if everywhere or work.item in clashing:
            key = work.item, content or work.export
            if key not in ids:
                taken[name := f"{names[work.export]} | {work.item}"] += 1
                ids[key] = name if taken[name] == 1 else f"{name} ({taken[name]})"
            work.item = ids[key]
    reading.warn(
        f"The ids {show_some(sorted(clashing), 3)} stand for different items in different "
        f"projects, so they were kept apart, as in {show_some(ids.values(), 2)}. If they are the "
        f"same items, give {option('item', reading.item_field)}."
    )
