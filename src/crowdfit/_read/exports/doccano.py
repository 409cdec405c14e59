"""doccano: a zip with one file for each member of the project."""

from collections.abc import Iterator
from typing import Any

from crowdfit._core.errors import InputError, option
from crowdfit._read.exports.work import Form, Reading, Work, as_list, first_filled
from crowdfit._read.files.documents import Document
from crowdfit._read.tables.headers import ranked_names

_REGION_KEYS = ("entities", "relations", "bbox", "segmentation")
_LABEL_KEYS = ("label", "cats", *_REGION_KEYS)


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
            "say who gave each label. Annotate in a project that does not share them or, if each "
            f"export is one person's, give {option('annotator', 'file')}."
        )
    reading.annotator_field = "member"
    reading.local_items = reading.local_annotators = True
    reading.forms |= {key: Form.REGIONS for key in _REGION_KEYS if key in document.keys}
    for record in document.records():
        # An example that the member never opened has an empty list too, so that is no answer.
        answers = {
            key: _labels(record[key], document) or None for key in _LABEL_KEYS if key in record
        }
        yield Work(
            first_filled(record.get("id"), record.get("text")),
            document.stem,
            answers,
            data={k: v for k, v in record.items() if k not in ("id", "Comments", *_LABEL_KEYS)},
            fields={"member": document.stem} | record,
            export=document.source.path.parent,
        )


def _labels(cell: Any, document: Document) -> list[Any]:
    """CSV joins several labels with "#", which can also end one, as in "C#"."""
    if document.separator and isinstance(cell, str) and all(cell.split("#")):
        return cell.split("#") if "#" in cell else as_list(cell)
    return as_list(cell)
