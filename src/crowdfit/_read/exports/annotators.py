"""Checks a platform's user ids: one installation for each person gives everybody the same."""

import re
from collections import Counter, defaultdict

from crowdfit._core.errors import InputError, option, show_some
from crowdfit._read.exports.items import export_names
from crowdfit._read.exports.work import Reading, Work, answer_text, field_names
from crowdfit._read.files.documents import Document, annotator_names

# What annotator= takes to keep the people of different exports apart.
FILE = "file"
# Ids that an installation hands out by itself, and that name nobody.
_STOCK_ID = re.compile(r"\d+|(.*[-_])?(admin|default|owner|user|None)(_user)?(@.*)?|.*@localhost")


def name_by_export(works: list[Work], reading: Reading) -> None:
    """Name annotators after their export, and by their own id too where it has several."""
    names = export_names(work.export for work in works)
    votes = [work for work in works if work.annotator and any(work.answers.values())]
    people = Counter(export for export, _ in {(work.export, work.annotator) for work in votes})
    reading.annotator_field = FILE
    for work in works:
        name = names[work.export]
        work.annotator = name if people[work.export] < 2 else f"{name} | {work.annotator}"


def name_the_nameless(documents: list[Document], parts: list[list[Work]], reading: Reading) -> None:
    """A file that names no annotator is one annotator's, unless its items show otherwise."""
    voted = [[work for work in part if work.dropped is None] for part in parts]
    files = [i for i, part in enumerate(voted) if part and not any(w.annotator for w in part)]
    # On a crowd platform a file is a batch, unless all are nameless and share their items.
    if not files or (not reading.local_annotators and len(files) < sum(map(bool, voted))):
        return
    items = [{work.item for work in voted[i]} for i in files]
    tasks = [{(work.item, *work.answers) for work in voted[i]} for i in files]
    repeated = sum(map(len, tasks)) < 0.8 * sum(len(voted[i]) for i in files)
    shared = len(set().union(*items)) < sum(map(len, items))
    if repeated or not (shared or reading.local_annotators):
        raise InputError(
            "The export does not say who gave each answer. Export it with the annotator or worker "
            f"id, give one file for each annotator, or name the field with {option('annotator')}. "
            f"The fields are {show_some(field_names(voted[files[0]]), 40)}."
        )
    names = annotator_names([documents[i] for i in files])
    reading.log.note(f"Each file was read as one annotator's: {show_some(names)}.")
    reading.annotator_field = FILE
    for name, i in zip(names, files, strict=True):
        for work in parts[i]:
            work.annotator = name


def separate_installations(works: list[Work], question: str, reading: Reading) -> None:
    """Where one id labelled the same items in several exports, make it one annotator in each.

    The parts of one export share no items, and two exports of one project hold the same records.
    """
    votes = [work for work in works if work.annotator and answer_text(work.answers.get(question))]
    sizes = Counter((work.annotator, work.export) for work in votes)
    first: dict[tuple[str, str], Work] = {}
    pairs = defaultdict(list)
    for work in votes:
        earlier = first.setdefault((work.annotator, work.item), work)
        if earlier.export != work.export:
            pairs[work.annotator].append((earlier, work))
    shared = []
    for person, own in pairs.items():
        smallest = min(sizes[person, work.export] for pair in own for work in pair)
        enough = len(own) >= smallest * (0.05 if _STOCK_ID.fullmatch(person) else 0.5)
        shared += [person] if enough and not _are_copies(own, question) else []
    if not shared:
        return
    totals = Counter(work.export for work in votes)
    exports = {export for person, export in sizes if person in shared}
    owners = {export for (_, export), size in sizes.items() if size >= 0.9 * totals[export]}
    cause = f"The annotator {show_some(shared)} labelled the same items in several exports"
    one_person = option("annotator", reading.annotator_field)
    if not exports <= owners:
        reading.warn(
            f"{cause}. An id was taken to be the same person in all; if each export is another "
            f"team's, give {option('annotator', FILE)}."
        )
    elif not all(map(_STOCK_ID.fullmatch, shared)):
        raise InputError(
            f"{cause}. If each export is another person's, give {option('annotator', FILE)}; if "
            f"one person went through the items again, give {one_person}."
        )
    else:
        name_by_export(works, reading)
        names = dict.fromkeys(work.annotator for work in votes)
        reading.warn(
            f"{cause}, as when each person has an installation of their own, so each export was "
            f"read as one annotator's: {show_some(names)}. If it is one person, give {one_person}."
        )


def _are_copies(pairs: list[tuple[Work, Work]], question: str) -> bool:
    """Whether these are the same records, exported twice and perhaps edited in between."""
    same = [(a, b) for a, b in pairs if a.stamp == b.stamp]
    unedited = [(a, b) for a, b in same if a.edited == b.edited]
    differ = any(a.answers[question] != b.answers[question] for a, b in unedited)
    return len(same) >= len(pairs) / 2 and not differ
