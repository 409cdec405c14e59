"""The work behind ``aggregate --scheduler``."""

from crowdfit._audit.classes.annotators import annotator_table
from crowdfit._audit.classes.audit import overview
from crowdfit._core.errors import InputError, require_extra
from crowdfit._core.notices import collecting_warnings, note, warnings_before_notes
from crowdfit._workflow.fit import FitJob
from crowdfit._workflow.inputs import note_log, read_gold_file
from crowdfit._workflow.results import Results, summarize, write_files

_METHODS = ("majority", "dawid-skene", "one-coin", "mace", "ibcc")


@warnings_before_notes()
def aggregate_with_dask(job: FitJob, scheduler: str) -> Results:
    """Fit on a cluster, whose workers write the consensus, and write the other outputs here."""
    if (kind := job.reading.kind) != "nominal":
        raise InputError(f"Labels that are {kind} do not run on a cluster. Leave out --scheduler.")
    tables = [f"{name}.{job.output_format}" for name in ("annotators", "review")]
    out = job.folder().check([*tables, "consensus", "model.crowdfit"])
    require_extra("dask", "--scheduler")
    from crowdfit._distributed.aggregate import aggregate_on_cluster

    method = job.method or "dawid-skene"
    if method not in _METHODS:
        raise InputError(
            f"The method {method!r} does not run on a cluster. These do: {', '.join(_METHODS)}."
        )
    if job.method is None:
        note("On a cluster the default method is dawid-skene, not auto.")
    model = job.make(method)
    with collecting_warnings() as warnings, out.staged() as scratch:
        gold = None if job.gold is None else read_gold_file(job.gold, job.reading)
        fit = aggregate_on_cluster(
            job.labels, model, scratch, scheduler=scheduler, gold=gold, reading=job.reading
        )
        note_log(fit.log)
        if gold is not None:
            matched = f"{model.n_gold_:,} of the {len(gold):,} gold labels"
            note(f"{matched} in {job.gold} matched an item.")
        annotators = annotator_table(model.annotators_, model.classes_, fit.label_counts)
        sizes = {"items": fit.n_items, "annotators": len(annotators), "labels": fit.n_labels}
        findings = {"krippendorff_alpha": fit.krippendorff_alpha}
        summary = summarize(model, job.run(method, warnings) | sizes, fit.log, findings)
        if "ties" in summary:  # the model counts only its own items, and has none
            summary["ties"] = fit.n_ties
        write_files(scratch, model, summary, {"annotators": annotators, "review": fit.review})
    lines = overview(model.classes_, fit.krippendorff_alpha, annotators)
    return Results(summary, lines, job.out / "consensus")
