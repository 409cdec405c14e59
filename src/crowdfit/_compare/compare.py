"""Runs several methods over the same repeated splits."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

import joblib
import numpy as np
import polars as pl

from crowdfit._catalogue import kind_part
from crowdfit._compare.methods import Methods, name_methods
from crowdfit._compare.result import Comparison
from crowdfit._compare.runs import Run, RunStore, run_once
from crowdfit._compare.task import Task
from crowdfit._core.errors import InputError, naming_flags, option, using_flags
from crowdfit._core.files import PathLike
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._core.progress import progress
from crowdfit._core.settings import Seed, check_choice, check_number, make_rng
from crowdfit._em.threads import single_threaded
from crowdfit._features.featurizer import Featurizer
from crowdfit._features.join import ID_COLUMN, align_features, has_ids
from crowdfit._labels.annotations import GoldLike, LabelsLike, as_annotations
from crowdfit._labels.base import Labels
from crowdfit._labels.fitting import check_fittable
from crowdfit._learn.learner import CrowdLearner, FeaturesLike

_WARNINGS_PER_METHOD = 3

# A method's name and the number of a split.
_Key = tuple[str, int]


def compare(
    y: LabelsLike,
    methods: Methods | None = None,
    *,
    X: "FeaturesLike | None" = None,
    gold: GoldLike = None,
    splits: int = 10,
    test_size: float = 0.3,
    metric: str | None = None,
    text: str | None = None,
    embed: str | None = None,
    image: str | None = None,
    folder: PathLike | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    random_state: Seed = 0,
) -> Comparison:
    """Compare classifiers on the features ``X``, or aggregators if there are none.

    Scores come from gold where there is some, and otherwise from held-out crowd labels. No fit
    sees any gold, not even that which ``y`` carries.

    Parameters
    ----------
    y : Annotations, long data frame, or array of shape (item, annotator)
        The crowd's labels.
    methods : list, dict or "all", optional
        Method names or estimators, in a list or in a dict by the names to show. By default, every
        aggregator, or with features a few of the learners.
    X : data frame, array or sparse matrix of shape (item, feature), optional
        The features, joined as in a classifier's ``fit``.
    gold : dict, series or data frame, optional
        True labels to score against. By default, those that ``y`` carries.
    splits, test_size : int and float, default=10 and 0.3
        How many random splits, and the share of the items that each holds out.
    metric : str, optional
        The score to rank by: by default accuracy with gold, and agreement without. For numbers
        it is "rmse" with gold, and "label_rmse", the error from held-out labels, without. Grades
        also have "mae" and "kappa_quadratic" with gold, and "distance" without. Multi-label
        answers have "f1_micro", "f1_macro" and "exact_match" with gold, and "label_f1" without.
    text, embed, image : str, optional
        As for a classifier's ``fit``.
    folder : str or path-like, optional
        Keeps each finished run. A later call with the same data and settings does only the rest.
    n_jobs, scheduler : int and str, optional
        The number of processes (-1 for one a CPU), or the address of a Dask scheduler.
    random_state : int, Generator or RandomState, default=0
        Draws the splits, and seeds every method whose own ``random_state`` is None.

    Returns
    -------
    Comparison
        Every run's scores, with the methods' ranks and tests of their differences.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> truth = [0, 1] * 100
    >>> y = simulate.confusion_annotators(truth, [0.95, 0.9, 0.55, 0.5, 0.5], random_state=0)
    >>> result = compare(y, ["majority", "dawid-skene"], gold=dict(enumerate(truth)), splits=3)
    >>> result.summary["method"].to_list()
    ['dawid-skene', 'majority']
    """
    check_not_forked()
    check_number("splits", splits, 1, 10_000, integer=True)
    check_number("test_size", test_size, 0.01, 0.99)
    if n_jobs != -1:
        check_number("n_jobs", n_jobs, 1, integer=True, also=[None, -1])
    # The methods go first, since compare(X, y) is best explained by them.
    estimators = name_methods(
        methods, X is not None, y.kind if isinstance(y, Labels) else "nominal"
    )
    labels = as_annotations(y)
    check_fittable(labels)
    known = labels.gold if gold is None else labels.with_gold(gold).gold
    sources = {"text": text, "embed": embed, "image": image}
    options = {name: value for name, value in sources.items() if value}
    if options and X is None:
        raise InputError(
            f"{option('text')} and {option('embed')} describe features. Give "
            f"those with {option('X', flag='--features')}."
        )
    table = None if X is None else align_features(X, labels)
    features = table.drop(ID_COLUMN) if table is not None and has_ids(table) else table
    task = kind_part(labels.kind, "compare")(
        labels.with_gold(None), known, features, test_size, options
    )
    metric = metric or task.metrics[0]
    check_choice(f"{'With' if known else 'Without'} gold, metric", metric, task.metrics)
    task.check()
    featurizes = any(isinstance(estimator, CrowdLearner) for estimator in estimators.values())
    embedding, said = _try_features(table, options) if featurizes else (None, [])

    rng = make_rng(random_state)
    seeds = [int(rng.integers(2**31)) for _ in range(splits)]
    store = RunStore(folder, task, embedding)
    runs, n_resumed = _run_all(task, estimators, seeds, store, n_jobs, scheduler)
    keys = [(name, split) for name in estimators for split in range(splits)]
    result = Comparison(_run_table({key: runs[key] for key in keys}, task), metric, n_resumed)
    if all(run.error for run in runs.values()):
        reasons = " ".join(f"{name}: {error}" for name, error in result.failures.items())
        raise InputError(f"No method could be fitted. {reasons}")
    for name in estimators:
        _pass_on_warnings(name, [runs[name, split] for split in range(splits)], said)
    return result


def _try_features(table: Any, options: dict[str, Any]) -> tuple[Any, list[str]]:
    """Raise the features' errors and warnings once, by item, and fill the embedding cache.

    Returns what identifies the embedding model, and the warnings.
    """
    with collecting_warnings() as messages:
        featurizer = Featurizer.fit(table, dense=False, **options)
    if featurizer.images:  # a file's name does not pin down its content either
        return featurizer.transform(table), messages
    return featurizer.embedding and np.asarray(featurizer.embedding.probe), messages


def _run_all(
    task: Task,
    estimators: dict[str, Any],
    seeds: list[int],
    store: RunStore,
    n_jobs: int | None,
    scheduler: str | None,
) -> tuple[dict[_Key, Run], int]:
    """Every run, and how many of them were already in the store."""
    paths = {
        (name, split): store.path(estimator, seed)
        for split, seed in enumerate(seeds)
        for name, estimator in estimators.items()
    }
    runs = {key: run for key, path in paths.items() if (run := store.read(path))}
    n_resumed, waiting = len(runs), [key for key in paths if key not in runs]
    if waiting:
        job, shared = joblib.delayed(_keyed_run), scheduler is not None or n_jobs not in (None, 1)
        with (
            _workers(n_jobs, scheduler) as parallel,
            progress("Comparing", len(waiting)) as advance,
        ):
            common = (task, shared, naming_flags.get())
            jobs = (job(key, estimators[key[0]], seeds[key[1]], *common) for key in waiting)
            for key, run in parallel(jobs):
                store.write(paths[key], run)
                runs[key] = run
                advance()
    return runs, n_resumed


def _keyed_run(
    key: _Key, estimator: Any, seed: int, task: Task, shared: bool, flags: bool
) -> tuple[_Key, Run]:
    """``shared`` says that other runs are using the other CPUs."""
    with single_threaded() if shared else nullcontext(), using_flags(flags):
        return key, run_once(task, estimator, seed)


@contextmanager
def _workers(n_jobs: int | None, scheduler: str | None) -> Iterator[Any]:
    # One run a batch, and results as they finish, so that each is saved without delay.
    options = {"return_as": "generator_unordered", "batch_size": 1}
    if scheduler is None:
        try:
            yield joblib.Parallel(n_jobs, **options)
        except BrokenExecutor as error:
            raise InputError(
                "A worker process died, most likely for lack of memory. Lower "
                f"{option('n_jobs', flag='--jobs')} and run again."
            ) from error
        return
    from crowdfit._distributed.cluster import connect

    with connect(scheduler) as client, joblib.parallel_config("dask", client=client):
        yield joblib.Parallel(-1, **options)


def _run_table(runs: dict[_Key, Run], task: Task) -> pl.DataFrame:
    rows = [
        (*key, *(run.scores.get(name) for name in task.metrics), run.seconds, run.error)
        for key, run in runs.items()
    ]
    numbers = dict.fromkeys([*task.metrics, "seconds"], float)
    schema = {"method": str, "split": int, **numbers, "error": str}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _pass_on_warnings(name: str, runs: list[Run], said: list[str]) -> None:
    if errors := [run.error for run in runs if run.error]:
        warn(f"{name} failed on {len(errors)} of {len(runs)} splits and is not ranked: {errors[0]}")
    messages = dict.fromkeys(text for run in runs for text in run.warnings if text not in said)
    for message in list(messages)[:_WARNINGS_PER_METHOD]:
        warn(f"{name}, on some splits: {message}")
