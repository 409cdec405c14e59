"""One-coin, MACE, GLAD, BWA, IBCC and EBCC, against enumeration and published figures."""

import pickle
from itertools import product

import numpy as np
import pytest
from crowds import from_rows
from scipy import stats
from scipy.special import betaln, digamma, expit, gammaln, softmax
from sklearn.base import clone

from benchmarks.datasets import load_crowd
from crowdfit import (
    BWA,
    EBCC,
    GLAD,
    IBCC,
    MACE,
    Annotations,
    AutoAggregator,
    DawidSkene,
    InputError,
    MajorityVote,
    OneCoin,
    simulate,
)
from crowdfit._aggregate.glad import EASINESS
from crowdfit._aggregate.variational import dirichlet_update
from crowdfit._em.blocks import LocalBlocks

MODELS = [OneCoin(), MACE(), GLAD(), BWA(), IBCC(), EBCC(n_init=1, n_subtypes=3, random_state=0)]
ROWS = [(0, 0, 0), (0, 1, 0), (0, 2, 1), (1, 0, 1), (1, 2, 2), (2, 1, 2), (2, 2, 2), (3, 0, 0)]
ACCURACIES = np.array([0.95, 0.85, 0.75, 0.55, 0.45, 0.35])


def name(model):
    return type(model).__name__


def crowd(n_items=600, seed=0):
    truth = np.random.default_rng(seed).integers(3, size=n_items)
    y = simulate.confusion_annotators(truth, ACCURACIES, labels_per_item=4, random_state=seed)
    return truth, y


def enumerate_classes(prior, confusion, gold):
    """Each item's class posterior and the log evidence, by summing over every assignment."""
    marginals = np.zeros((4, 3))
    for truth in product(range(3), repeat=4):
        if all(truth[item] == label for item, label in (gold or {}).items()):
            labels = [confusion[who, truth[item], said] for item, who, said in ROWS]
            marginals[range(4), truth] += np.prod(prior[list(truth)]) * np.prod(labels)
    return marginals / marginals[0].sum(), np.log(marginals[0].sum())


@pytest.mark.parametrize("gold", [None, {1: 2}])
def test_one_coin_matches_enumeration(gold):
    model = OneCoin(smoothing=0, max_iter=2, tol=0).fit(from_rows(ROWS), gold)
    proba, log_evidence = enumerate_classes(model.class_prior_, model.confusion_, gold)
    assert model.proba_ == pytest.approx(proba)
    assert model.objectives_[-1] == pytest.approx(log_evidence)


@pytest.mark.parametrize("gold", [None, {1: 2}])
def test_glad_matches_enumeration(gold):
    model = GLAD(max_iter=3, tol=0).fit(from_rows(ROWS), gold)
    joint = np.full((4, 3, len(EASINESS)), 1 / 3 / len(EASINESS))
    for (item, who, said), true in product(ROWS, range(3)):
        right = expit(model.ability_[who] * EASINESS)
        allowed = (gold or {}).get(item, true) == true
        joint[item, true] *= allowed * (right if said == true else (1 - right) / 2)
    evidence = joint.sum(axis=(1, 2))
    assert model.proba_ == pytest.approx(joint.sum(axis=2) / evidence[:, None])
    assert model.easiness_ == pytest.approx(joint.sum(axis=1) @ EASINESS / evidence)
    log_prior = -np.sum((model.ability_ - 1) ** 2) / 2
    assert model.objectives_[-1] == pytest.approx(np.log(evidence).sum() + log_prior)


def test_bwa_solves_the_papers_equations():
    _, y = crowd(60)
    model = BWA(max_iter=3000, tol=1e-15).fit(y)
    voted = np.zeros((60, 6, 1))
    voted[y.item_codes, y.annotator_codes] = 1
    votes = np.zeros((60, 6, 3))
    votes[y.item_codes, y.annotator_codes, y.label_codes] = 1

    def squared_errors(scores):
        return np.sum(voted * (scores[:, None] - votes) ** 2, axis=0)

    scores = votes.sum(axis=1) / 4
    prior_errors = 15 * 4 * (2 / 3) * squared_errors(scores).sum(axis=0) / y.n_labels
    for _ in range(500):
        precision = (15 + voted.sum(axis=0)) / (prior_errors + squared_errors(scores))
        weighted = scores.mean(axis=0) + np.sum(precision * votes, axis=1)
        scores = weighted / (1 + np.sum(precision * voted, axis=1))
    assert model.proba_ == pytest.approx(scores / scores.sum(axis=1, keepdims=True), abs=1e-6)


def mace_assignments(gold):
    """Every set of classes, with every choice of which right labels were known and not guessed."""
    for truth in product(range(3), repeat=4):
        if all(truth[item] == label for item, label in (gold or {}).items()):
            options = [(0, 1) if said == truth[item] else (0,) for item, _, said in ROWS]
            for knew in product(*options):
                known, guessed = np.zeros(3), np.zeros((3, 3))
                for (_, who, said), was_known in zip(ROWS, knew, strict=True):
                    known[who] += was_known
                    guessed[who, said] += 1 - was_known
                yield truth, known, guessed


@pytest.mark.parametrize("gold", [None, {1: 2}])
def test_mace_is_a_fixed_point_of_variational_bayes_by_enumeration(gold):
    model = MACE(competence_prior=1.5, guess_prior=2, max_iter=400, tol=0).fit(
        from_rows(ROWS), gold
    )
    truths, known, guessed = map(np.array, zip(*mace_assignments(gold), strict=True))
    # The exact log joint of each assignment, with the parameters integrated out.
    n_guessed = guessed.sum(axis=2)
    exact = betaln(1.5 + known, 1.5 + n_guessed) - betaln(1.5, 1.5)
    exact += gammaln(6) - gammaln(6 + n_guessed) + np.sum(gammaln(2 + guessed), axis=2)
    log_evidence = np.logaddexp.reduce(exact.sum(axis=1)) - 4 * np.log(3)
    weights = np.full(len(truths), 1 / len(truths))
    for _ in range(400):
        modes = 1.5 + np.stack([weights @ known, weights @ n_guessed])
        habits = 2 + np.tensordot(weights, guessed, 1)
        log_modes = digamma(modes) - digamma(modes.sum(axis=0))
        log_habits = digamma(habits) - digamma(habits.sum(axis=1, keepdims=True))
        logs = known @ log_modes[0] + n_guessed @ log_modes[1] + np.tensordot(guessed, log_habits)
        weights = softmax(logs)
    assert model.proba_ == pytest.approx(np.tensordot(weights, np.eye(3)[truths], 1), abs=1e-8)
    assert model.competence_ == pytest.approx(modes[0] / modes.sum(axis=0))
    entropies = sum(stats.dirichlet(row).entropy() for row in (*modes.T, *habits))
    priors = 0.5 * log_modes.sum() - 3 * betaln(1.5, 1.5) + log_habits.sum() + 3 * gammaln(6)
    bound = np.logaddexp.reduce(logs) - 4 * np.log(3) + priors + entropies
    assert model.objectives_[-1] == pytest.approx(bound)
    assert bound < log_evidence


def test_the_dirichlet_update_matches_numerical_integration():
    expected_log, divergence = dirichlet_update(np.array([2.0, 1.5]), np.array([3.0, 0.5]))
    prior, posterior = stats.beta(2, 1.5), stats.beta(5, 2)
    assert expected_log[0] == pytest.approx(posterior.expect(np.log))
    ratio = posterior.expect(lambda p: posterior.logpdf(p) - prior.logpdf(p))
    assert divergence == pytest.approx(ratio)


def exact_ibcc_evidence(truths):
    """The log evidence, with the Dirichlet parameters integrated out in closed form."""

    def log_marginal(prior, counts):
        total = gammaln(prior.sum(-1)) - gammaln((prior + counts).sum(-1))
        return total.sum() + np.sum(gammaln(prior + counts) - gammaln(prior))

    terms = []
    for truth in truths:
        counts = np.zeros((3, 3, 3))
        for item, who, said in ROWS:
            counts[who, truth[item], said] += 1
        classes = log_marginal(np.ones(3), np.bincount(truth, minlength=3))
        terms.append(classes + log_marginal(1 + 3 * np.eye(3), counts))
    return np.logaddexp.reduce(terms)


def test_ibccs_bound_is_below_the_evidence_and_meets_it_when_all_is_gold():
    y, truth = from_rows(ROWS), (0, 1, 2, 0)
    known = exact_ibcc_evidence([truth])
    assert IBCC().fit(y, dict(enumerate(truth))).objectives_[-1] == pytest.approx(known)
    assert known < IBCC().fit(y).objectives_[-1] < exact_ibcc_evidence(product(range(3), repeat=4))


@pytest.mark.parametrize("model", MODELS, ids=name)
@pytest.mark.parametrize("gold", [None, {0: 1, 5: 2}])
def test_no_round_lowers_the_objective(model, gold):
    model = clone(model).set_params(max_iter=25, tol=0).fit(crowd(80)[1], gold)
    assert model.n_iter_ == 25
    assert np.diff(model.objectives_).min() > -1e-8


@pytest.mark.parametrize("model", MODELS, ids=name)
def test_simulated_annotators_are_recovered_and_the_vote_is_beaten(model):
    truth, y = crowd(1500)
    model = clone(model).fit(y)
    assert np.mean(model.labels_ == truth) > np.mean(y.vote_counts().argmax(axis=1) == truth) + 0.03
    accuracy = np.einsum("rkk->r", model.confusion_) / 3
    if name(model) == "BWA":
        # Its scores are not a posterior, and blur the matrices. They still rank the annotators.
        assert np.diff(accuracy).max() < -0.02
        assert np.corrcoef(accuracy, ACCURACIES)[0, 1] > 0.98
    else:
        assert accuracy == pytest.approx(ACCURACIES, abs=0.06)
    assert model.predict_proba(y) == pytest.approx(model.proba_)


@pytest.mark.parametrize("model", MODELS, ids=name)
def test_a_newcomer_counts_for_less_than_the_best_and_more_than_the_worst(model):
    model = clone(model).fit(crowd()[1])
    batch = from_rows([(0, 0, 1), (0, 99, 2), (1, 5, 1), (1, 99, 2)])
    assert model.predict(batch).tolist() == [1, 2]


@pytest.mark.parametrize("model", [OneCoin(), MACE(), IBCC()], ids=name)
def test_the_layout_of_blocks_does_not_change_a_count_based_fit(model):
    class PicklingBlocks(LocalBlocks):
        def total(self, function):
            return super().total(pickle.loads(pickle.dumps(function)))

    y = crowd(200)[1].with_gold({3: 0, 150: 2})
    whole, parts, blocks = clone(model).fit(y), clone(model), PicklingBlocks(y, block_labels=90)
    parts._start_fit(y)
    parts._fit_blocks(blocks)
    assert len(blocks.blocks) > 5
    assert blocks.rows(parts._block_posterior()) == pytest.approx(whole.proba_, abs=1e-9)


def test_mace_sees_through_annotators_who_always_give_one_class():
    truth = np.random.default_rng(0).integers(3, size=400)
    honest = simulate.confusion_annotators(truth, [0.9, 0.9], random_state=0).label_codes
    y = Annotations.from_wide(np.column_stack([honest.reshape(-1, 2), np.zeros((400, 3), int)]))
    model = MACE().fit(y)
    assert model.competence_ == pytest.approx([0.85, 0.85, 0, 0, 0], abs=0.06)
    assert np.mean(model.labels_ == truth) > 0.85


def test_glad_finds_the_hard_items():
    truth, hard = np.random.default_rng(0).integers(2, size=300), np.arange(300) % 2
    y = simulate.biased_coin(truth, hard, [[0.02] * 9, [0.4] * 9], random_state=0)
    easiness = GLAD().fit(y).easiness_
    assert easiness[hard == 0].mean() > 2 * easiness[hard == 1].mean()


def test_ebcc_gains_from_subtypes_when_annotators_err_together():
    truth, region = np.random.default_rng(0).integers(2, size=900), np.arange(900) % 3
    errors = [[0.05] * 9, [0.9] * 4 + [0.05] * 5, [0.05] * 9]
    y = simulate.biased_coin(truth, region, errors, random_state=0)
    one, several = (EBCC(n_subtypes=count, random_state=0).fit(y) for count in (1, 4))
    assert several.objectives_[-1] > one.objectives_[-1] + 100


def test_ebcc_refuses_tables_that_would_not_fit():
    with pytest.raises(InputError, match="Lower n_subtypes"):
        EBCC(n_subtypes=10**8).fit(from_rows(ROWS))


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (OneCoin(smoothing=-1), "smoothing"),
        (MACE(guess_prior=0), "guess_prior"),
        (BWA(prior_labels=0), "prior_labels"),
        (IBCC(prior_wrong=0), "prior_wrong"),
        (EBCC(n_init=0), "n_init"),
        (GLAD(max_iter=0), "max_iter"),
    ],
)
def test_a_bad_setting_is_named(model, setting):
    with pytest.raises(InputError, match=setting):
        model.fit(from_rows(ROWS))


@pytest.mark.parametrize(
    ("model", "music", "bluebird", "slack"),
    [
        (BWA(), 0.7857, 0.7593, 1e-4),
        (IBCC(), 0.79, 0.8889, 1e-4),
        # EBCC's starts are random, and the authors keep the best of 40.
        (EBCC(random_state=0), 0.7871, 0.8611, 0.01),
    ],
)
def test_the_authors_accuracies_are_reproduced(data_folder, model, music, bluebird, slack):
    for set_name, published in (("music", music), ("bluebird", bluebird)):
        real = load_crowd(data_folder, set_name)
        accuracy = real.score(model.fit(real.y).proba_)["accuracy"]
        assert accuracy == pytest.approx(published, abs=slack)


@pytest.mark.parametrize(
    "model", [*MODELS, AutoAggregator(), DawidSkene(), MajorityVote()], ids=name
)
def test_the_docstring_lists_every_setting_and_fitted_attribute(model):
    fitted = clone(model).fit(from_rows(ROWS))
    public = {key for key in vars(fitted) if not key.startswith("_")}
    entries = [line.split(" : ")[0] for line in model.__doc__.splitlines() if " : " in line]
    assert public <= {key.strip() for entry in entries for key in entry.split(",")}
