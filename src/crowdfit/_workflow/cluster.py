"""The work behind ``aggregate --scheduler``."""

from crowdfit._catalogue import KINDS, kind_part
from crowdfit._checks.gold_sample import lacks_gold
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, require_extra
from crowdfit._core.notices import collecting_warnings, note, warnings_before_notes
from crowdfit._core.progress import progress
from crowdfit._estimate.estimate import estimates_of
from crowdfit._estimate.item_values import moments_over
from crowdfit._labels.annotations import read_log
from crowdfit._store.estimator import fit_summary
from crowdfit._workflow.fit import FitJob
from crowdfit._workflow.inputs import note_log, read_gold_file
from crowdfit._workflow.results import Results, writing_results


@warnings_before_notes()
def aggregate_with_dask(job: FitJob, scheduler: str) -> Results:
    """Fit on a cluster, whose workers write the consensus, and write the other outputs here."""
    if KINDS[kind := job.reading.kind].cluster is None:
        raise InputError(f"Labels that are {kind} do not run on a cluster. Leave out --scheduler.")
    names = [name for name in job.result_names() if name != f"consensus.{job.output_format}"]
    out = job.folder().check([*names, "consensus"])
    require_extra("dask", "--scheduler")
    if job.reading.input_format == "counts":
        raise InputError("Counts of votes are fitted on one machine. Leave out --scheduler.")
    from crowdfit._distributed.aggregate import on_cluster
    from crowdfit._distributed.blocks import GoldFile

    cluster = kind_part(kind, "cluster")
    if (method := job.method or "auto") not in cluster.methods:
        raise InputError(
            f"The method {method!r} does not run on a cluster. These do: "
            f"{', '.join(cluster.methods)}."
        )
    model = job.make(method)
    with (
        collecting_warnings() as warnings,
        writing_results(out, job.run(method, warnings)) as folder,
    ):
        gold = GoldFile(job.gold, read_gold_file(job.gold, job.reading)) if job.gold else None
        with on_cluster(job.labels, scheduler, gold, job.reading) as y:
            note_log(read_log(y.header))
            if gold:
                matched = f"{y.n_matched:,} of the {len(gold.table):,} gold labels"
                note(f"{matched} in {gold.path} matched an item.")
            elif y.n_gold:
                note(f"The labels carry gold for {y.n_gold:,} of their items.")
            findings, figures = cluster.audit(cluster.fit(model, y), y, folder.scratch), {}
            if "ties" in fit_summary(model):  # the model counts only its own items, and has none
                ties = moments_over(y, lacks_gold, _is_tie, cluster.consensus(model))
                figures["ties"] = ties.total
            with progress("Checking against the gold"):
                estimates = estimates_of(
                    model, y, findings, lambda fewer: cluster.fit(job.make(method), fewer)
                )
        folder.add_model(model)
        return folder.add_findings(model, y, findings, estimates, **figures)


def _is_tie(proba: Array) -> Array:
    return (proba == proba.max(axis=1, keepdims=True)).sum(axis=1) > 1
