"""doccano: a zip with one file for each member of the project."""

from collections.abc import Iterator

from crowdfit._core.errors import InputError
from crowdfit._read.exports.work import Reading, Work, first_filled
from crowdfit._read.files.documents import Document
from crowdfit._read.tables.headers import ranked_names

_LABEL_KEYS = ("label", "cats")


def detect(document: Document) -> bool:
    """Examples with doccano's ``Comments`` key, or a shared project's single file."""
    keys = set(document.keys)
    if not ("id" in keys and keys & {"text", "filename", "data"} and keys & set(_LABEL_KEYS)):
        return False
    if any(isinstance(record.get("Comments"), list) for record in document.sample):
        return True
    # A plain table can have these columns too, but then it names annotators and repeats items.
    marked = "Comments" in keys or document.stem == "all"
    return marked and not ranked_names(keys, "annotator") and document["id"].is_unique().all()


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each example. The annotator is the file's name."""
    if document.stem == "all" and reading.options.annotator is None:
        raise InputError(
            "This doccano project shares annotations among its members, so the export does not "
            "say who gave each label. Annotate in a project that does not share them."
        )
    for record in document.records():
        key = "cats" if "cats" in record else "label"
        label = record.get(key)
        # CSV joins several labels with "#", which can also end one, as in "C#".
        if document.separator and isinstance(label, str) and all(label.split("#")):
            label = label.split("#")
        data = {k: v for k, v in record.items() if k not in ("id", "Comments", *_LABEL_KEYS)}
        item = first_filled(record.get("id"), record.get("text"))
        yield Work(item, document.stem, {key: label}, data=data, fields=record)
