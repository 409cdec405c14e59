"""What the page says of the run itself: the input, the method and its settings."""

import re
from typing import Any

from crowdfit._audit.audit import Audit
from crowdfit._audit.wording import shorten
from crowdfit._columns.ids import natural_order
from crowdfit._labels.fitting import count_gold
from crowdfit._metrics.coincidences import class_numbers


def describe(audit: Audit, summary: dict[str, Any]) -> dict[str, Any]:
    """Facts from ``summary``, or from the model and labels where it has none."""
    model, y = audit._workings.model, audit._workings.y
    reading = summary.get("input") or audit._workings.log.summary(y.n_labels)
    fitted = model._summary()
    settings = summary.get("settings") or model.get_params(deep=False)
    sorted_classes = natural_order(y.classes).tolist() == list(range(len(y.classes)))
    return {
        "method": summary.get("method") or type(model).__name__,
        "settings": ", ".join(f"{key}={shorten(value)}" for key, value in settings.items()),
        "seed": summary.get("seed"),
        "convergence": fitted.get("convergence") or {},
        "choices": _choices(fitted),
        "warnings": summary.get("warnings") or [],
        "simulated": bool(summary.get("simulated")),
        "tables": summary.get("output_format", "csv") if summary else None,
        "reading": reading,
        "files": [_file(source) for source in reading["sources"]],
        "n_items": len(y),
        "n_annotators": len(y.annotators),
        "n_labels": y.n_labels,
        "n_gold": count_gold(y),
        "n_classes": len(y.classes),
        # Numbers have an order, and so does a list that someone took the trouble to rearrange.
        "may_be_ordered": class_numbers(y.classes) is not None or not sorted_classes,
    }


def _choices(fitted: dict[str, Any]) -> list[str]:
    """The sentences in which the ``auto`` methods say what they chose."""
    if "selection" in fitted:
        return [fitted["selection"]["reason"]]
    return list(fitted.get("auto", {}).get("why", []))


def _file(source: dict[str, str]) -> dict[str, str]:
    """A source without its folder, which may name a person."""
    return {"name": re.split(r"[\\/]", source["file"])[-1], "format": source["format"]}
