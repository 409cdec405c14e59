"""Our threads beside other people's: after a fork, and under limits."""

import multiprocessing
import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits
from typer.testing import CliRunner

import crowdfit
from crowdfit import simulate
from crowdfit._cli.main import app
from crowdfit._em import blocks, threads


def limits(api="blas"):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == api}


def test_blas_has_one_thread_beside_ours_and_gets_its_own_back(monkeypatch):
    monkeypatch.setenv("CROWDFIT_THREADS", "2")
    threads._blas.cache_clear()
    with threadpool_limits(3):
        assert list(threads.map_in_order(lambda _: limits(), [0, 1])) == [{1}, {1}]
        with pytest.raises(ZeroDivisionError):
            list(threads.map_in_order(lambda n: 1 / n, [0, 1]))
        assert limits() == {3}


@pytest.mark.parametrize(("own", "inside"), [(4, 2), (1, 1)])
def test_training_keeps_to_the_quota_and_to_the_users_limit(monkeypatch, own, inside):
    monkeypatch.delenv("CROWDFIT_THREADS", raising=False)
    monkeypatch.setattr(threads, "_usable_cpus", lambda: 2)
    seen, fit = set(), crowdfit.MALFC._fit
    monkeypatch.setattr(crowdfit.MALFC, "_fit", lambda *given: seen.update(limits()) or fit(*given))
    y = simulate.confusion_annotators([0, 1] * 20, [0.9] * 3, random_state=0)
    with threadpool_limits(own):
        crowdfit.MALFC().fit(np.arange(40.0)[:, None] % 2, y)
        assert (seen, limits()) == ({inside}, {own})


def outcome(call):
    try:
        call()
    except RuntimeError as error:
        sys.exit(2 if "spawn" in str(error) else 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is forking the custom")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork_calls_work_or_raise(monkeypatch, tmp_path):
    monkeypatch.setenv("CROWDFIT_THREADS", "2")
    monkeypatch.setattr(blocks, "COMPILE_FROM_LABELS", 0)
    monkeypatch.setitem(blocks.LocalBlocks.__init__.__kwdefaults__, "block_labels", 400)
    frame = simulate.confusion_annotators(
        ["cat", "dog"] * 100, [0.8] * 4, random_state=0
    ).to_frame()
    frame = frame.cast(str)
    frame.write_csv(tmp_path / "labels.csv")
    y = crowdfit.read_annotations(tmp_path / "labels.csv").with_gold({"0": "cat"})
    model, X = crowdfit.AutoAggregator().fit(y), np.arange(200.0)[:, None] % 2
    report, classifier = crowdfit.audit(model, y), crowdfit.MALFC().fit(X, y)
    work = {
        "auto": lambda: crowdfit.AutoAggregator().fit(y).consensus_,
        "dawid-skene": lambda: crowdfit.DawidSkene().fit(y).save(tmp_path / "model.crowdfit"),
        "alpha": lambda: crowdfit.krippendorff_alpha(y),
    }
    may_raise = {
        "frame": lambda: crowdfit.Annotations.from_frame(frame),
        "wide": lambda: crowdfit.Annotations.from_wide([["a", "b"]]),
        "read": lambda: crowdfit.read_annotations(tmp_path / "labels.csv"),
        "gold": lambda: y.with_gold({"1": "dog"}),
        "predict": lambda: model.predict(y),
        "audit": lambda: crowdfit.audit(model, y),
        "agreement": lambda: crowdfit.agreement(y),
        "report": lambda: crowdfit.write_report(report, tmp_path / "report.html"),
        "train": lambda: crowdfit.MALFC().fit(X, y),
        "classify": lambda: classifier.predict(X),
    }
    for name, call in (work | may_raise).items():
        child = multiprocessing.get_context("fork").Process(target=outcome, args=[call])
        child.start()
        child.join(30)
        status = child.exitcode
        child.kill()
        assert status in ((0,) if name in work else (0, 2)), name


@pytest.mark.parametrize(("n_threads", "n_labels"), [(2, 10**6), (1, 10**6), (2, 100)])
def test_only_a_large_job_with_a_thread_to_spare_works_in_the_background(
    monkeypatch, n_threads, n_labels
):
    monkeypatch.setenv("CROWDFIT_THREADS", str(n_threads))
    seen = []
    with threads.in_background(n_labels) as meanwhile:
        meanwhile(lambda: seen.append(threading.current_thread() is threading.main_thread()))
    assert seen == [n_threads == 1 or n_labels == 100]
    with pytest.raises(ZeroDivisionError), threads.in_background(n_labels) as meanwhile:
        meanwhile(divmod, 1, 0)


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "numeric", "multi-label"])
def test_work_in_the_background_changes_no_output(tmp_path, monkeypatch, kind):
    # As classes, these grades draw a warning from the agreement, which is measured ahead.
    grades = [1, 2, 3] if kind in ("ordinal", "numeric") else ["low", "medium", "high"]
    y = simulate.confusion_annotators(grades * 40, [0.9, 0.8, 0.7, 0.6], random_state=0)
    y.to_frame().write_csv(tmp_path / "labels.csv")
    monkeypatch.setenv("CROWDFIT_THREADS", "2")
    monkeypatch.chdir(tmp_path)

    def outputs(from_labels):
        monkeypatch.setattr(threads, "_BACKGROUND_FROM_LABELS", from_labels)
        said = CliRunner().invoke(app, ["aggregate", "labels.csv", "--kind", kind, "--out", "out"])
        assert said.exit_code == 0, said.output
        return said.output, {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    assert outputs(1) == outputs(10**9)
