"""Both forms of the E-step, against a posterior worked out item by item."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from judges import panel
from scipy.special import logsumexp

import crowdfit
from crowdfit._em.blocks import Block
from crowdfit._em.counts import (
    Channel,
    class_posterior,
    count_labels,
    count_votes,
    expected_counts,
    leading_votes,
    state_posterior,
    vote_shares,
)

N_ITEMS, N_ANNOTATORS = 40, 6
both_forms = pytest.mark.parametrize("compiled", [False, True], ids=["arrays", "compiled"])


def random_case(rng, n_classes, per_class, compiled, gold=False, item_prior=False):
    sizes = rng.integers(0, 7, N_ITEMS)
    sizes[:2] = 0
    gold_codes = np.where(rng.random(N_ITEMS) < 0.3, rng.integers(n_classes, size=N_ITEMS), -1)
    gold_codes[sizes == 0] = -1
    # Gold on an item without labels takes the fused loop out of use.
    gold_codes[1] = -1 if item_prior else 1
    block = Block(
        np.concatenate([[0], np.cumsum(sizes)]),
        rng.integers(N_ANNOTATORS, size=sizes.sum(), dtype=np.int32),
        rng.integers(n_classes, size=sizes.sum(), dtype=np.int32),
        N_ANNOTATORS,
        n_classes,
        gold_codes if gold else None,
        rng.normal(size=(N_ITEMS, n_classes)) if item_prior else None,
        compiled=compiled,
    )
    n_states = n_classes * per_class
    table = -rng.exponential(size=(N_ANNOTATORS, n_classes, n_states))
    return Channel(rng.normal(size=n_states), table), block


def by_hand(channel, block):
    n_states = len(channel.log_prior)
    state_class = np.arange(n_states) // (n_states // block.n_classes)
    posterior, states, log_likelihood = [], np.zeros(n_states), 0.0
    labels = np.zeros((block.n_annotators, n_states, block.n_classes))
    for item in range(block.n_items):
        span = slice(*block.indptr[item : item + 2])
        votes = list(zip(block.annotator_codes[span], block.label_codes[span], strict=True))
        gold = -1 if block.gold_codes is None else block.gold_codes[item]
        joint = channel.log_prior + sum(channel.log_table[vote] for vote in votes)
        if block.item_log_prior is not None:
            joint += block.item_log_prior[item, state_class]
        if gold >= 0:
            joint[state_class != gold] = -np.inf
        posterior.append(np.exp(joint - logsumexp(joint)))
        if votes or gold >= 0:
            states += posterior[-1]
            log_likelihood += logsumexp(joint)
        for annotator, label in votes:
            labels[annotator, :, label] += posterior[-1]
    return np.array(posterior), (states, labels, log_likelihood)


def assert_matches_by_hand(channel, block):
    posterior, counts = by_hand(channel, block)
    close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-12)
    close(state_posterior(channel, block)[0], posterior)
    by_class = posterior.reshape(block.n_items, block.n_classes, -1).sum(axis=2)
    close(class_posterior(channel, block), by_class)
    for found, wanted in zip(expected_counts(channel, block), counts, strict=True):
        close(found, wanted)


@both_forms
@pytest.mark.parametrize(("n_classes", "per_class"), [(2, 1), (5, 1), (4, 3), (7, 10)])
@pytest.mark.parametrize(("gold", "item_prior"), [(False, False), (True, False), (True, True)])
def test_posterior_and_counts(compiled, n_classes, per_class, gold, item_prior):
    rng = np.random.default_rng(n_classes)
    assert_matches_by_hand(*random_case(rng, n_classes, per_class, compiled, gold, item_prior))


@both_forms
@pytest.mark.parametrize(("scale", "shift"), [(300, -700), (100, 0), (30, 0), (300, 300)])
def test_evidence_beyond_the_range_of_a_float_is_not_lost(compiled, scale, shift):
    channel, block = random_case(np.random.default_rng(0), 5, 1, compiled)
    assert_matches_by_hand(channel._replace(log_table=scale * channel.log_table + shift), block)


@both_forms
def test_any_integer_type_and_memory_layout_is_read_rightly(compiled):
    channel, block = random_case(np.random.default_rng(1), 5, 1, compiled)
    awkward = replace(
        block,
        indptr=block.indptr.astype(np.int32),
        annotator_codes=np.repeat(block.annotator_codes.astype(np.int64), 2)[::2],
        label_codes=block.label_codes.astype(np.int8),
    )
    table = np.asfortranarray(channel.log_table)
    table.flags.writeable = False
    assert_matches_by_hand(Channel(channel.log_prior, table), awkward)


@both_forms
def test_a_block_without_items_counts_nothing(compiled):
    channel, _ = random_case(np.random.default_rng(2), 2, 1, compiled)
    none = np.empty(0, np.int32)
    block = Block(np.zeros(1, np.int64), none, none, N_ANNOTATORS, 2, compiled=compiled)
    counts = expected_counts(channel, block)
    assert (counts.states.sum(), counts.labels.sum(), counts.log_likelihood) == (0, 0, 0)


@both_forms
def test_a_label_of_weight_two_counts_as_two_in_the_posterior(compiled):
    rng = np.random.default_rng(4)
    channel, block = random_case(rng, 5, 1, compiled, gold=True)
    times = rng.integers(3, size=len(block.label_codes))
    repeated = replace(
        block,
        indptr=np.append(0, times.cumsum())[block.indptr],
        annotator_codes=block.annotator_codes.repeat(times),
        label_codes=block.label_codes.repeat(times),
    )
    found, _ = state_posterior(channel, replace(block, weights=times.astype(float)))
    np.testing.assert_allclose(found, by_hand(channel, repeated)[0])


@both_forms
@pytest.mark.parametrize("every", [1, 12])
def test_weighted_labels_and_items_count_as_their_copies_would(compiled, every):
    rng = np.random.default_rng(5)
    channel, block = random_case(rng, 5, 1, compiled)
    times = np.ones(len(block.label_codes), dtype=int)
    times[::every] = 2
    repeated = replace(
        block,
        indptr=np.append(0, times.cumsum())[block.indptr],
        annotator_codes=block.annotator_codes.repeat(times),
        label_codes=block.label_codes.repeat(times),
    )
    posterior = by_hand(channel, repeated)[0]
    item_weights = rng.choice([0, 0.3, 1], N_ITEMS) * block.voted
    block = replace(block, weights=times.astype(float), item_weights=item_weights)
    np.testing.assert_allclose(class_posterior(channel, block), posterior)
    counts = expected_counts(channel, block)
    np.testing.assert_allclose(counts.states, item_weights @ posterior)
    wanted = count_labels(replace(block, compiled=False), posterior * item_weights[:, None])
    np.testing.assert_allclose(counts.labels, wanted.labels, atol=1e-12)
    log_evidence = state_posterior(channel, replace(repeated, compiled=False))[1]
    assert counts.log_likelihood == pytest.approx(item_weights @ log_evidence)


def test_the_leading_class_is_the_first_with_most_votes():
    _, block = random_case(np.random.default_rng(6), 5, 1, False)
    (leader, lead), votes = leading_votes(block), count_votes(block)
    assert np.array_equal(leader, votes.argmax(axis=1))
    assert np.array_equal(lead, votes.max(axis=1))


def test_compiled_loops_give_the_default_and_its_audit_the_same_results(monkeypatch):
    truth, y = panel([0.8, 0.75, 0.7, 0.6, 0.6, 0.6], 2, fidelity=0.97, n_items=400)
    y = y.with_gold(dict(enumerate(truth[:20].tolist())))

    def results():
        model = crowdfit.AutoAggregator().fit(y)
        audit = crowdfit.audit(model, y)
        return model.proba_, audit.annotators["accuracy"], audit.near_copies["expected"]

    plain = results()
    monkeypatch.setattr("crowdfit._em.blocks.COMPILE_FROM_LABELS", 0)
    monkeypatch.setattr("crowdfit._em.incidence.COMPILE_FROM_LABELS", 0)
    for found, wanted in zip(results(), plain, strict=True):
        assert len(wanted)
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_the_loops_compile_where_no_cache_can_be_written(monkeypatch):
    from numba.core.caching import CacheImpl

    from crowdfit._em.kernels import kernels

    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    block = Block(np.array([0, 2]), np.array([0, 0]), np.array([0, 1]), 1, 2)
    sums = np.zeros((1, 1))
    kernels.__wrapped__(1).sum_rows(block.packed, None, np.array([[1.0], [2.0]]), sums)
    assert sums.item() == 3


def test_compiled_loops_refuse_arrays_that_they_would_overrun():
    channel, block = random_case(np.random.default_rng(3), 5, 1, compiled=True)
    with pytest.raises(ValueError, match="shape"):
        expected_counts(channel._replace(log_table=channel.log_table[:-1]), block)
    with pytest.raises(ValueError, match="shape"):
        count_labels(block, np.ones((N_ITEMS - 1, 5)))


def test_vote_shares_are_certain_with_gold_and_uniform_without_votes():
    indptr, labels = np.array([0, 3, 3, 4]), np.array([0, 1, 1, 0])
    block = Block(indptr, np.array([0, 1, 2, 0]), labels, 3, 2, np.array([-1, -1, 1]))
    assert vote_shares(block).tolist() == [[1 / 3, 2 / 3], [0.5, 0.5], [0, 1]]
