"""What the page says of the run itself: the input, the method and its settings."""

import re
from typing import Any

from crowdfit._audit.result import Audit, workings_of
from crowdfit._columns.wording import shorten
from crowdfit._store.estimator import fit_summary


def describe(audit: Audit[Any], summary: dict[str, Any]) -> dict[str, Any]:
    """Facts from ``summary``, or from the model and labels where it has none."""
    workings = workings_of(audit)
    model, y = workings.model, workings.y
    reading = summary.get("input") or workings.log.summary(y.n_labels)
    fitted = fit_summary(model)
    settings = summary.get("settings") or model.get_params(deep=False)
    return {
        "method": summary.get("method") or type(model).__name__,
        "settings": ", ".join(f"{key}={shorten(value)}" for key, value in settings.items()),
        "kind": y.kind,
        "seed": summary.get("seed"),
        "convergence": fitted.get("convergence") or {},
        "held_out": fitted.get("held_out"),
        "choices": _choices(fitted),
        "warnings": summary.get("warnings") or audit.warnings,
        "anonymous": workings.log.anonymous,
        "simulated": bool(summary.get("simulated")),
        "tables": summary.get("output_format", "csv") if summary else None,
        "reading": reading,
        "files": [_file(source) for source in reading["sources"]],
        "n_annotators": len(y.annotators),
        "estimates": summary.get("estimates"),
        **workings.sizes()._asdict(),
    }


def true_shares(estimates: dict[str, Any] | None) -> list[float]:
    """Each class's share, if a sample of gold has measured it."""
    figures = estimates["figures"] if estimates and not estimates["no_interval"] else []
    return [row["estimate"] for row in figures if row["quantity"] == "share"]


def _choices(fitted: dict[str, Any]) -> list[str]:
    """The sentences in which the ``auto`` methods say what they chose."""
    if "selection" in fitted:
        return [fitted["selection"]["reason"]]
    return list(fitted.get("auto", {}).get("why", []))


def _file(source: dict[str, str]) -> dict[str, str]:
    """A source without its folder, which may name a person."""
    return {"name": re.split(r"[\\/]", source["file"])[-1], "format": source["format"]}
