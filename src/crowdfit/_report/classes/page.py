"""Gathers the content of a page on classes."""

from typing import Any

from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.result import workings_of
from crowdfit._report.classes import annotators, items, training
from crowdfit._report.classes.copies import copy_groups
from crowdfit._report.classes.findings import findings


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
        "maps": training.reliability_maps(audit),
        "curves": training.curves(audit),
    }
