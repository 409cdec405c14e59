"""``crowdfit aggregate --scheduler``."""

from pathlib import Path
from typing import Any

from crowdfit._audit.annotators import annotator_table
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator
from crowdfit._cli.terminal import note, say
from crowdfit._core.errors import InputError, require_extra
from crowdfit._core.files import staged_folder
from crowdfit._workflow.inputs import note_log, read_gold_file
from crowdfit._workflow.results import say_summary, summarize, write_files

_METHODS = ("majority", "dawid-skene", "one-coin", "mace", "ibcc")
_LOCAL_OUTPUTS = ("consensus.csv", "consensus.parquet", "report.html")


def aggregate_with_dask(
    labels: list[str],
    out: Path,
    scheduler: str,
    settings: dict[str, Any],
    gold: Path | None,
    reading: dict[str, Any],
    run: dict[str, Any],
) -> None:
    """Fit on a cluster, whose workers write the consensus, and write the other outputs here."""
    require_extra("dask", "--scheduler")
    from crowdfit._distributed.aggregate import aggregate_on_cluster

    method = run["method"] or "dawid-skene"
    if method not in _METHODS:
        raise InputError(
            f"The method {method!r} does not run on a cluster. These do: {', '.join(_METHODS)}."
        )
    if run["method"] is None:
        note("On a cluster the default method is dawid-skene, not auto.")
    estimator = make_estimator(AGGREGATE_METHODS, method, settings, run["seed"])
    known = None if gold is None else read_gold_file(gold, reading)
    with staged_folder(out) as scratch:
        fit = aggregate_on_cluster(
            labels, estimator, scratch, scheduler=scheduler, gold=known, **reading
        )
        model = fit.model
        note_log(fit.log)
        if known is not None:
            note(f"{model.n_gold_:,} of the {len(known):,} gold labels in {gold} matched an item.")
        annotators = annotator_table(model.annotators_, model.classes_, fit.label_counts)
        sizes = {"items": fit.n_items, "annotators": len(annotators), "labels": fit.n_labels}
        findings = {"krippendorff_alpha": fit.krippendorff_alpha}
        summary = summarize(model, run | {"method": method} | sizes, fit.log, findings)
        if "ties" in summary:  # the model counts only its own items, and has none
            summary["ties"] = fit.n_ties
        write_files(scratch, model, summary, {"annotators": annotators, "review": fit.review})
    if stale := [name for name in _LOCAL_OUTPUTS if (out / name).exists()]:
        note(f"{out} still holds {' and '.join(stale)} from an earlier run.", "Warning")
    say_summary(summary, annotators)
    say(f"Results are in {out}, with the consensus in {out / 'consensus'}.")
