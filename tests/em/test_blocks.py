"""Cutting labels into blocks, and spreading them over threads, must not change a fit."""

import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest

from crowdfit import simulate
from crowdfit._annotators.noisy_channel import NoisyChannel
from crowdfit._core.arrays import normalize, safe_log
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.counts import Counts, class_posterior, vote_counts
from crowdfit._em.driver import run_em
from crowdfit._em.threads import map_in_order, thread_count


@pytest.fixture(scope="module")
def y():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=900)
    crowd = simulate.confusion_annotators(
        truth, rng.uniform(0.4, 0.9, 12), labels_per_item=4, random_state=rng
    )
    return crowd.with_gold(dict(enumerate(truth[:300])))


def fit(blocks):
    steps = NoisyChannel(np.ones((3, 3)), np.arange(12) > 8)
    run = run_em(steps, blocks, [blocks.total(vote_counts)], max_iter=8, tol=0)
    return blocks.rows(partial(class_posterior, run.parameters)), run.objectives


@pytest.mark.parametrize("compiled", [False, True])
def test_many_blocks_give_the_fit_of_one(y, compiled):
    blocks = LocalBlocks(y, block_labels=200, compiled=compiled)
    assert len(blocks.blocks) > 10
    for found, wanted in zip(fit(blocks), fit(LocalBlocks(y)), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-10)


@pytest.mark.parametrize("compiled", [False, True])
def test_every_thread_count_gives_the_same_bits(y, compiled, monkeypatch):
    results = set()
    for threads in ("1", "2", "7"):
        monkeypatch.setenv("CROWDFIT_THREADS", threads)
        proba, objectives = fit(LocalBlocks(y, block_labels=200, compiled=compiled))
        results.add((proba.tobytes(), *objectives))
    assert len(results) == 1


@pytest.mark.parametrize("setting", ["", "0", "-2", "many"])
def test_an_unusable_thread_setting_is_ignored(setting, monkeypatch):
    monkeypatch.delenv("CROWDFIT_THREADS", raising=False)
    default = thread_count()
    monkeypatch.setenv("CROWDFIT_THREADS", setting)
    assert thread_count() == default >= 1


def test_threads_do_not_run_far_ahead_of_a_slow_reader(monkeypatch):
    monkeypatch.setenv("CROWDFIT_THREADS", "8")
    begun = []
    for position, result in enumerate(map_in_order(lambda n: begun.append(n) or n, range(20), 3)):
        time.sleep(0.002)
        assert result == position
        assert len(begun) <= position + 3
    assert not [each for each in threading.enumerate() if each.name.startswith("crowdfit")]


@pytest.mark.parametrize("pseudo_shape", [(20, 20), (1500, 20, 20)])
@pytest.mark.parametrize("strength", [0, 2])
def test_the_sliced_m_step_is_the_textbook_one(pseudo_shape, strength):
    rng = np.random.default_rng(1)
    labels = rng.poisson(0.1, (1500, 20, 20)).astype(float)
    pseudo_counts, pooled = strength * rng.random(pseudo_shape), rng.random(1500) < 0.1
    weights = labels + pseudo_counts
    weights[pooled] = weights[pooled][0] + labels[pooled][1:].sum(axis=0)
    channel = NoisyChannel(pseudo_counts, pooled).m_step(Counts(np.ones(20), labels, 0.0))
    np.testing.assert_allclose(channel.log_table.transpose(0, 2, 1), safe_log(normalize(weights)))


def test_a_small_fit_loads_no_compiler():
    script = (
        "import sys, numpy, crowdfit;"
        "crowdfit.AutoAggregator().fit(numpy.random.default_rng(0).integers(3, size=(200, 5)));"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
