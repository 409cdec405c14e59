import json
import subprocess
import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

import crowdfit
from crowdfit import Annotations, CrowdfitWarning, InputError, agreement
from crowdfit._metrics.coincidences import sum_coincidences
from crowdfit._metrics.icc import intraclass_correlations

CASES = Path(__file__).parent / "cases"
KRIPPENDORFF = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
SHROUT_FLEISS = [
    [9, 2, 5, 8],
    [6, 1, 3, 2],
    [8, 4, 6, 8],
    [7, 1, 2, 6],
    [10, 5, 6, 9],
    [6, 2, 4, 7],
]


def krippendorff(kind):
    items = zip(*KRIPPENDORFF, strict=True)
    table = [[None if mark == "." else int(mark) for mark in item] for item in items]
    return Annotations.from_wide(table, kind=kind)


def grades(seed, n_items=60, missing=0.3):
    rng = np.random.default_rng(seed)
    seen = rng.normal(2, 1, (n_items, 1)) + rng.normal([-0.5, 0, 0, 0.7], 0.7, (n_items, 4))
    return np.where(rng.random(seen.shape) < missing, np.nan, seen.round().clip(0, 4))


def test_gwets_figures_on_krippendorffs_example():
    assert agreement(krippendorff("nominal")).gwet.value == pytest.approx(0.7754, abs=5e-5)
    ordinal = agreement(krippendorff("ordinal"))
    assert ordinal.gwet_ac1.value == pytest.approx(0.7754, abs=5e-5)
    assert ordinal.gwet.value == pytest.approx(0.914, abs=5e-4)
    assert ordinal.headline.value == pytest.approx(0.8154, abs=5e-5)


@pytest.mark.parametrize(
    ("form", "expected"),
    {
        "1,1": (0.17, -0.13, 0.72),
        "2,1": (0.29, 0.02, 0.76),
        "3,1": (0.71, 0.34, 0.95),
        "1,k": (0.44, -0.88, 0.91),
        "2,k": (0.62, 0.07, 0.93),
        "3,k": (0.91, 0.68, 0.99),
    }.items(),
)
def test_shrout_and_fleiss_table(form, expected):
    icc = agreement(Annotations.from_wide(SHROUT_FLEISS, kind="ordinal")).icc[form]
    assert (icc.value, icc.low, icc.high) == pytest.approx(expected, abs=0.005)


def test_icc_intervals_cover_the_truth_when_most_labels_are_missing():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        items = np.repeat(np.arange(60), 3)
        who = np.argsort(rng.random((60, 12)), axis=1)[:, :3].ravel()
        values = rng.normal(0, 2, 60)[items] + rng.normal(0, 1, 12)[who] + rng.normal(0, 1, 180)
        icc = intraclass_correlations(items, who, values)
        covered.append([icc[f].low <= t <= icc[f].high for f, t in (("2,1", 4 / 6), ("3,1", 0.8))])
    assert np.all((np.mean(covered, axis=0) > 0.89) & (np.mean(covered, axis=0) < 0.995))


def test_two_way_iccs_say_why_when_nobody_shares_two_items():
    rows = [(item, f"{item}-{n}", (item + n) % 4) for item in range(9) for n in range(2)]
    frame = pl.DataFrame(rows, ["item", "annotator", "label"], orient="row")
    icc = agreement(Annotations.from_frame(frame, kind="ordinal")).icc
    assert icc["1,1"].value is not None
    assert (icc["2,k"].value, "share several items" in icc["2,k"].why) == (None, True)


@pytest.mark.parametrize(
    "table",
    [
        [[1, 1], [2, 2], [3, 3]] * 2,
        [[1, 2]] * 6,
        [[1, 3], [3, 1]] * 3,
        [[1, None], [None, 2]],
        [[2, 2]] * 6,
        [[1, 2]],
    ],
)
def test_degenerate_tables_give_strict_json_and_no_warning(table):
    with warnings.catch_warnings(action="error"):
        measured = agreement(Annotations.from_wide(table, kind="ordinal"))
    json.dumps([measured.summary(), measured.tables()], allow_nan=False)
    assert all(icc.value is not None or icc.why for icc in measured.icc.values())


def test_repeats_count_as_one_label_picked_at_random_from_each_annotator():
    given = [[(0, 1, 1), (1,), (2, 2)], [(2,), (0, 2), ()], [(0, 1), (), ()], [(0,), (0,), (1,)]]
    rows = [(i, a, x) for i, item in enumerate(given) for a, own in enumerate(item) for x in own]

    def sums(rows):
        frame = pl.DataFrame(rows, ["item", "annotator", "label"], orient="row")
        y = Annotations.from_frame(frame, repeats="all", classes=[0, 1, 2])
        found = sum_coincidences(y, np.random.default_rng(0))
        totals = [found.agreeing, found.distance, found.disagreement["nominal"]]
        by_class = [found.labels, found.matching, found.shares, found.lone]
        return [*map(np.sum, totals), *np.concatenate([part.sum(axis=0) for part in by_class])]

    cells = [[(i, a, x) for x in own] for i, item in enumerate(given) for a, own in enumerate(item)]
    picks = [sums(list(pick)) for pick in product(*filter(None, cells))]
    assert sums(rows) == pytest.approx(np.mean(picks, axis=0))


def test_coin_tossers_who_repeat_themselves_do_not_agree():
    y = crowdfit.read_annotations(CASES / "own-repeats.csv", repeats="all")
    assert crowdfit.krippendorff_alpha(y) == pytest.approx(0.07, abs=0.01)


def test_a_pair_matches_scikit_learn_and_a_bootstrap():
    table = grades(0, 400)
    measured = agreement(Annotations.from_wide(table, kind="ordinal"), pair=(3, 0))
    a, b = table[~np.isnan(table[:, [3, 0]]).any(axis=1)][:, [3, 0]].T
    assert measured.pair.table.drop("label").rows() == list(map(tuple, confusion_matrix(a, b)))
    draws = np.random.default_rng(0).integers(len(a), size=(200, len(a)))
    for weights in (None, "linear", "quadratic"):
        kappa = measured.pair.figures[f"kappa_{weights}" if weights else "kappa"]
        assert kappa.value == pytest.approx(cohen_kappa_score(a, b, weights=weights))
        spread = np.std([cohen_kappa_score(a[rows], b[rows], weights=weights) for rows in draws])
        assert kappa.high - kappa.low == pytest.approx(2 * 1.96 * spread, rel=0.15)
    assert measured.pairs.filter(annotator=0, other=3)["kappa_quadratic"][0] == pytest.approx(
        kappa.value
    )


def test_a_pair_must_be_two_known_annotators():
    with pytest.raises(InputError, match="two different annotators"):
        agreement(grades(0), pair=(0, 9))


def test_the_command_prints_what_the_summary_holds(run, tmp_path):
    flags = [CASES / "anchored-scale.csv", "--kind", "ordinal"]
    printed = json.loads(run("agreement", *flags, "--json").stdout)
    run("aggregate", *flags, "--out", tmp_path / "out")
    assert printed == json.loads((tmp_path / "out" / "summary.json").read_text())["agreement"]
    assert list(printed["icc"]) == ["1,1", "2,1", "3,1", "1,k", "2,k", "3,k"]
    figures = [printed[name] for name in ("gwet", "fleiss_kappa", "raw")]
    for figure in [*figures, *printed["icc"].values(), *printed["alpha"].values()]:
        assert figure["low"] < figure["value"] < figure["high"]
    shown = run("agreement", *flags, "--pair", "ana", "bo").stdout
    assert shown.splitlines()[1].split()[:4] == ["Krippendorff's", "alpha,", "ordinal", "0.931"]
    assert "'ana' down, 'bo' across" in shown


def test_the_command_imports_no_model():
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    code += "from crowdfit._cli.main import main; main()"
    command = [sys.executable, "-c", code, "agreement", CASES / "anchored-scale.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {"sklearn", "numba", "torch", "scipy.stats"} & set(result.stderr.split())


def test_nominal_labels_that_carry_numbers_have_an_order():
    y = crowdfit.read_annotations(CASES / "anchored-scale.csv")
    assert crowdfit.krippendorff_alpha(y, "ordinal") == pytest.approx(0.931, abs=5e-4)


def test_a_guessed_order_is_warned_of_and_left_out_of_the_report(run, tmp_path):
    result = run("aggregate", CASES / "word-grades.csv", "--out", tmp_path / "out")
    assert "order of the classes is a guess" in result.stderr
    assert "alpha, ordinal" not in (tmp_path / "out" / "report.html").read_text()
    ordered = crowdfit.read_annotations(
        CASES / "word-grades.csv", classes=["low", "medium", "high"]
    )
    assert agreement(ordered).alpha["ordinal"].value == pytest.approx(0.664, abs=5e-4)


def test_plain_classes_warn_only_when_an_ordered_figure_is_asked_for():
    with warnings.catch_warnings(action="error"):
        measured = agreement([["cat", "cat"], ["dog", "fox"], ["fox", "fox"]] * 3)
        assert "guess" in measured.summary()["alpha"]["ordinal"]["why"]
    with pytest.warns(CrowdfitWarning, match="classes="):
        measured.alpha["interval"]


def test_numbers_get_the_figures_of_grades_without_classes():
    table = grades(2)
    numeric = agreement(Annotations.from_wide(1e6 + table / 7, kind="numeric"), pair=(0, 1))
    ordinal = agreement(Annotations.from_wide(table, kind="ordinal"), pair=(0, 1))
    assert numeric.headline.value == pytest.approx(ordinal.alpha["interval"].value)
    assert numeric.icc["2,1"].low == pytest.approx(ordinal.icc["2,1"].low)
    weighted = [each.pair.figures["kappa_quadratic"].value for each in (numeric, ordinal)]
    assert weighted[0] == pytest.approx(weighted[1])
    assert (len(numeric.per_class), numeric.raw.value) == (0, None)
    json.dumps([numeric.summary(), numeric.tables()], allow_nan=False)


def test_ac2_of_numbers_is_the_limit_of_many_grades():
    rng = np.random.default_rng(0)
    table = (rng.integers(300, size=(900, 1)) + rng.integers(-60, 61, (900, 2))).clip(0, 299)
    fine = agreement(Annotations.from_wide(table, kind="ordinal", classes=range(300))).gwet
    numeric = agreement(Annotations.from_wide(table, kind="numeric")).gwet
    assert numeric.value == pytest.approx(fine.value, abs=0.005)
