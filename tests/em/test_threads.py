"""Our threads beside other people's: after a fork, and under limits."""

import multiprocessing
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import crowdfit
from crowdfit import simulate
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
