"""Gathers the content of a page on classes."""

from typing import Any

from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.result import workings_of
from crowdfit._report.classes import annotators, items
from crowdfit._report.classes.copies import copy_groups
from crowdfit._report.classes.findings import findings
from crowdfit._store.estimator import tags_of


def content(audit: ClassAudit, run: dict[str, Any]) -> dict[str, Any]:
    """The template's name and its variables."""
    classes, consensus = workings_of(audit).y.classes, items.consensus(audit)
    return {
        "template": "classes/page.html",
        "n_classes": len(classes),
        "findings": findings(audit, run, consensus),
        "consensus": consensus,
        "classes": items.class_balance(audit, run["estimates"]),
        "changes": items.changes(audit),
        "queue": items.queue(audit),
        "people": None if run["anonymous"] else annotators.table(audit),
        "copies": copy_groups(audit),
        "crowd": annotators.crowd_confusion(audit),
        "similarity": None if run["anonymous"] else annotators.similarity(audit),
        **_training(audit),
    }


def _training(audit: ClassAudit) -> dict[str, Any]:
    tags = tags_of(workings_of(audit).model)
    if not (tags and tags.uses_features):
        return {"maps": None, "curves": []}
    from crowdfit._report.classes.training import curves, reliability_maps

    return {"maps": reliability_maps(audit), "curves": curves(audit)}
