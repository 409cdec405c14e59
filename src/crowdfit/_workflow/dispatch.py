"""Sends ``aggregate`` and ``train`` to one fit, a fit for each question, or a cluster.

The last two are imported only when they are needed, so that a plain run starts sooner.
"""

from functools import partial
from pathlib import Path

from crowdfit._core.errors import InputError
from crowdfit._read.questions import Questions
from crowdfit._workflow.fit import FitJob, aggregate, train
from crowdfit._workflow.inputs import FeatureOptions
from crowdfit._workflow.results import Results


def aggregate_files(
    job: FitJob, asked: Questions, update: Path | None, scheduler: str | None
) -> Results:
    """Fit to the labels alone, and write the folder."""
    if asked.several:
        from crowdfit._workflow.fit_questions import fit_questions

        if update is not None or scheduler is not None:
            raise InputError(
                f"{'--update' if update else '--scheduler'} takes one question at a time. Name it "
                "with one --label, and give it an --out folder of its own."
            )
        return fit_questions(job, asked, aggregate)
    if scheduler is None:
        return aggregate(job, update)
    if update is not None:
        raise InputError("--update does not run on a cluster. Leave out --scheduler.")
    from crowdfit._workflow.cluster import aggregate_with_dask

    return aggregate_with_dask(job, scheduler)


def train_files(job: FitJob, asked: Questions, features: FeatureOptions) -> Results:
    """Fit to the labels and features, and write the folder."""
    if asked.several:
        from crowdfit._workflow.fit_questions import fit_questions

        return fit_questions(job, asked, partial(train, features=features), [features.path])
    return train(job, features)
