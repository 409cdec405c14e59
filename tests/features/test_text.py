import numpy as np
import polars as pl
import pytest

from crowdfit import InputError
from crowdfit._features.featurizer import Featurizer

TEXTS = ["a good good film", "Not a good film", "a bad film", "not bad at all", "good"]


def fit(texts, dense=False):
    return Featurizer.fit(pl.DataFrame({"t": texts}), dense=dense, text="t")


def test_weights_by_hand():
    featurizer = fit(["a a b", "b"])
    assert featurizer.tfidf.terms == ["b", "a", "a a", "a b"]
    rare = 1 + np.log(3 / 2)
    expected = np.array([1, (1 + np.log(2)) * rare, rare, rare])
    found = featurizer.transform(pl.DataFrame({"t": ["A a b z", ""]})).toarray()
    np.testing.assert_allclose(found, [expected / np.linalg.norm(expected), [0] * 4])


def test_terms_of_one_text_are_dropped_from_a_large_vocabulary():
    common = [f"w{n}" for n in range(2_100)]
    assert fit([*common, *common, "rare"]).tfidf.terms == sorted(common)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Хороший Фильм", {"хороший", "фильм", "хороший фильм"}),
        ("अच्छी फिल्म", {"अच्छी", "फिल्म", "अच्छी फिल्म"}),
        ("好看ok", {"好", "看", "ok", "好 看", "看 ok"}),
        ("cafe\u0301👍", {"café", "👍", "café 👍"}),
    ],
)
def test_any_script_gives_terms(text, terms):
    assert set(fit([text, None]).tfidf.terms) == terms


def test_lsa_of_full_rank_keeps_the_texts_geometry():
    table = pl.DataFrame({"t": TEXTS})
    rows = fit(TEXTS).transform(table).toarray()
    rows -= rows.mean(axis=0)
    reduced = fit(TEXTS, dense=True).transform(table)
    assert reduced.var(axis=0).sum() == pytest.approx(16)
    expected = rows @ rows.T * 16 / rows.var(axis=0).sum()
    np.testing.assert_allclose(reduced @ reduced.T, expected, atol=0.05)


@pytest.mark.parametrize("dense", [True, False])
def test_text_sits_beside_table_columns(dense):
    table = pl.DataFrame({"t": TEXTS, "stars": [5, 1, 1, 3, 5], "site": list("ababa")})
    featurizer = Featurizer.fit(table, dense=dense, text="t")
    matrix = featurizer.transform(table)
    assert featurizer.blocks == {"table": slice(0, 3), "tfidf": slice(3, matrix.shape[1])}
    assert abs(matrix[:, 3:] - fit(TEXTS, dense).transform(table)).max() == 0
    assert featurizer.text_columns == ("site", "t")
    assert featurizer.transform(table.clear()).shape == (0, matrix.shape[1])
    with pytest.raises(InputError, match=r"lack columns .*'t'"):
        featurizer.transform(table.drop("t"))


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        (pl.DataFrame({"t": TEXTS}), {"embed": "model"}, "embed= needs text"),
        (pl.DataFrame({"t": TEXTS}), {"text": "body"}, "no text column 'body'.*'t'"),
        (pl.DataFrame({"t": ["", None, "..."]}), {"text": "t"}, "has no words"),
        (pl.DataFrame({"t": [["a"], ["b"]]}), {"text": "t"}, "cannot be read as text"),
        (np.ones((2, 2)), {"text": "t"}, "must be a data frame"),
    ],
)
def test_bad_text_options_are_refused(features, options, message):
    with pytest.raises(InputError, match=message):
        Featurizer.fit(features, dense=True, **options)
