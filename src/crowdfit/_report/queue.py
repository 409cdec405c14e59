"""What an entry of the review queue opens to show: who voted what, and the item itself."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from crowdfit._audit.result import Audit, workings_of
from crowdfit._columns.ids import id_text, match_ids
from crowdfit._columns.wording import shorten
from crowdfit._core.arrays import Array

MOST_QUEUED = 50
_MOST_ANSWERS = 40
_MOST_VOTERS = 60
_LONGEST_TEXT = 2_000
_THUMBNAIL_SIDE = 192


def queue_head(
    audit: Audit[Any], wording: Callable[[Any], str] = shorten, *, ordered: bool = False
) -> list[dict[str, Any]]:
    """The first rows of a queue of items, each with its details."""
    head = audit.review.head(MOST_QUEUED)
    rows = match_ids(head["item"].to_numpy(), workings_of(audit).y.items)
    details = item_details(audit, rows, wording, ordered=ordered)
    return [row | detail for row, detail in zip(head.to_dicts(), details, strict=True)]


def item_details(
    audit: Audit[Any],
    rows: Array,
    wording: Callable[[Any], str] = shorten,
    *,
    ordered: bool = False,
) -> list[dict[str, Any]]:
    """The votes and the content of the items at ``rows`` of the audited labels."""
    queued = workings_of(audit).y[rows]
    votes, starts = queued.to_frame(), queued.indptr
    if ordered:
        votes = votes.sort(pl.Series(queued.item_codes), "label")
    each = [votes[starts[at] : starts[at + 1]] for at in range(len(rows))]
    entries = zip(who_voted(audit, each, wording, ordered), _contents(audit, rows), strict=True)
    return [answers | content for answers, content in entries]


def who_voted(
    audit: Audit[Any],
    entries: Sequence[pl.DataFrame],
    wording: Callable[[Any], str] = shorten,
    ordered: bool = False,
) -> list[dict[str, Any]]:
    """Each entry's votes, with ``annotator`` and ``label``, as answers with who gave them.

    The commonest answer comes first, unless the votes are ``ordered`` already.
    """
    people = audit.annotators
    verdicts = dict(zip(map(id_text, people["annotator"]), people["verdict"], strict=True))
    described = []
    for votes in entries:
        groups = votes.group_by("label", maintain_order=True).agg("annotator", n=pl.len())
        if not ordered:
            groups = groups.sort("n", descending=True, maintain_order=True)
        shown = groups.head(_MOST_ANSWERS)
        if ordered and len(groups) > _MOST_ANSWERS:
            # Outliers lie at both ends.
            shown = pl.concat([groups.head(_MOST_ANSWERS // 2), groups.tail(_MOST_ANSWERS // 2)])
        most = _MOST_VOTERS // max(len(shown), 1) if len(votes) > _MOST_VOTERS else _MOST_VOTERS
        # Anonymous votes have made-up annotators, who are in no table.
        answers = [
            {
                "label": wording(label),
                "n": n,
                "voters": [
                    (name, verdicts[name]) for name in map(id_text, who[:most]) if name in verdicts
                ],
            }
            for label, who, n in shown.rows()
        ]
        described.append({"answers": answers, "further_votes": len(votes) - shown["n"].sum()})
    return described


def _contents(audit: Audit[Any], rows: Array) -> list[dict[str, str | None]]:
    """Only the columns that the model was told to learn from as text or image reach the page."""
    workings = workings_of(audit)
    features = workings.features
    contents: list[dict[str, str | None]] = [{} for _ in rows]
    if features is None:
        return contents
    from crowdfit._learn.as_given import as_mappable
    from crowdfit._learn.learner import featurizer_of

    if (featurizer := featurizer_of(workings.model)) is None:
        return contents
    features, _ = as_mappable(features, featurizer.text or featurizer.image_column)
    if not isinstance(features, pl.DataFrame):
        return contents
    if (column := featurizer.text) and column in features:
        for content, text in zip(contents, features[column].gather(rows), strict=True):
            content["text"] = None if text is None else shorten(text, _LONGEST_TEXT)
    if (column := featurizer.image_column) and column in features:
        for content, path in zip(contents, features[column].gather(rows), strict=True):
            content["thumbnail"] = _thumbnail(str(path))
    return contents


def _thumbnail(path: str) -> str:
    """A small, upright JPEG as a data URI."""
    from crowdfit._features.image_files import open_image

    image = open_image(path, _THUMBNAIL_SIDE)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    # A file's comment would be saved with it, and may name a person or a place.
    image.info.clear()
    image.save(encoded := io.BytesIO(), "JPEG", quality=70)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
