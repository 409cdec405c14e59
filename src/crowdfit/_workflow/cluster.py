"""The work behind ``aggregate --scheduler``."""

from crowdfit._catalogue import KINDS, kind_part
from crowdfit._core.errors import InputError, require_extra
from crowdfit._core.notices import collecting_warnings, note, warnings_before_notes
from crowdfit._report.page import write_report
from crowdfit._workflow.fit import FitJob
from crowdfit._workflow.inputs import note_log, read_gold_file
from crowdfit._workflow.results import Results, summarize, write_files


@warnings_before_notes()
def aggregate_with_dask(job: FitJob, scheduler: str) -> Results:
    """Fit on a cluster, whose workers write the consensus, and write the other outputs here."""
    if KINDS[kind := job.reading.kind].cluster is None:
        raise InputError(f"Labels that are {kind} do not run on a cluster. Leave out --scheduler.")
    tables = [f"{name}.{job.output_format}" for name in ("annotators", "review")]
    out = job.folder().check([*tables, "consensus", "model.crowdfit", "report.html"])
    require_extra("dask", "--scheduler")
    if job.reading.input_format == "counts":
        raise InputError("Counts of votes are fitted on one machine. Leave out --scheduler.")
    methods, aggregate = kind_part(kind, "cluster")
    if (method := job.method or "auto") not in methods:
        raise InputError(
            f"The method {method!r} does not run on a cluster. These do: {', '.join(methods)}."
        )
    model = job.make(method)
    with collecting_warnings() as warnings, out.staged() as scratch:
        gold = None if job.gold is None else read_gold_file(job.gold, job.reading)
        fit = aggregate(
            job.labels, model, scratch, scheduler=scheduler, gold=gold, reading=job.reading
        )
        note_log(fit.log)
        if gold is not None:
            matched = f"{model.n_gold_:,} of the {len(gold):,} gold labels"
            note(f"{matched} in {job.gold} matched an item.")
            note("A fit on a cluster writes no estimates. Leave out --scheduler to get them.")
        sizes = {"items": fit.n_items, "annotators": len(fit.annotators), "labels": fit.n_labels}
        run = job.run(method, warnings) | {"kind": kind} | sizes
        summary = summarize(model, run, fit.log, fit.summary)
        write_files(scratch, model, summary, {"annotators": fit.annotators, "review": fit.review})
        if fit.audit is None:
            note("On a cluster, labels of this kind get no agreement figures and no report.")
            return Results(summary, fit.overview, job.out / "consensus")
        write_report(fit.audit, scratch / "report.html", summary=summary)
    note(
        "On a cluster, the intervals of the agreement figures can differ from one "
        "machine's, and so can what large inputs take from a sample. See docs/dask.md."
    )
    return Results(summary, fit.overview, job.out / "report.html")
