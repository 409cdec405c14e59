import json
import pickle
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from crowds import from_rows
from diskcache.core import MODE_PICKLE

import crowdfit
from crowdfit import InputError
from crowdfit._features import embedding
from crowdfit._features.cache import EmbeddingCache
from crowdfit._features.featurizer import Featurizer

sentence_transformers = pytest.importorskip("sentence_transformers")

TEXTS = ["a good film", "a bad film", "good good", "bad", "a good film", ""]
TABLE = pl.DataFrame({"t": TEXTS})


def save_tiny_model(folder, seed):
    """A one-layer BERT with random weights."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "good", "bad", "film"]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(seed)
    BertModel(BertConfig(vocab_size=len(words), intermediate_size=8, **sizes)).save_pretrained(
        folder
    )
    BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(folder)
    sentence_transformers.SentenceTransformer(str(folder), device="cpu").save(
        str(folder), create_model_card=False
    )


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    save_tiny_model(folder, 0)
    return folder


@pytest.fixture
def model(original, tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDFIT_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(original, tmp_path / "models" / "tiny")


@pytest.fixture
def encoded(monkeypatch):
    """The texts that have gone through the network."""
    seen, encode = [], embedding._encode
    monkeypatch.setattr(
        embedding, "_encode", lambda m, texts: seen.extend(texts) or encode(m, texts)
    )
    return seen


def test_the_embedding_is_added_to_tfidf(model):
    featurizer = Featurizer.fit(TABLE, dense=False, text="t", embed=model)
    assert list(featurizer.blocks) == ["tfidf", "embedding"]
    oracle = sentence_transformers.SentenceTransformer(str(model))
    np.testing.assert_allclose(
        featurizer.transform(TABLE).toarray()[:, featurizer.blocks["embedding"]],
        oracle.encode(TEXTS, normalize_embeddings=True),
        atol=1e-5,
    )


def test_each_text_is_embedded_once(model, encoded):
    first = embedding.embed_texts(str(model), TEXTS)
    assert encoded.count("a good film") == 1
    encoded.clear()
    np.testing.assert_array_equal(embedding.embed_texts(str(model), TEXTS), first)
    assert not encoded
    embedding.embed_texts(str(model), [*TEXTS, "film"])
    assert encoded == [embedding._PROBE, "film"]


@pytest.mark.parametrize("damage", ["file", "vectors"])
def test_a_damaged_cache_is_rebuilt(model, tmp_path, encoded, damage):
    expected = embedding.embed_texts(str(model), TEXTS)
    (path,) = (tmp_path / "cache").rglob("cache.db")
    if damage == "file":
        path.write_bytes(b"rubbish" * 1000)
    else:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE Cache SET value = zeroblob(32)")
    np.testing.assert_allclose(embedding.embed_texts(str(model), TEXTS), expected, atol=1e-6)
    encoded.clear()
    embedding.embed_texts(str(model), TEXTS)
    assert not encoded


def test_the_cache_never_unpickles(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDFIT_CACHE", str(tmp_path))
    cache = EmbeddingCache("model")
    cache.put({"a": np.array([0.0, 1.0])})
    assert cache.get(["a", "b"])["a"].tolist() == [0, 1]
    (path,) = tmp_path.rglob("cache.db")
    with closing(sqlite3.connect(path)) as database, database:
        pickled = pickle.dumps(np.array([1, 0], "<f4").tobytes())
        database.execute("UPDATE Cache SET mode = ?, value = ?", [MODE_PICKLE, pickled])
    assert cache.get(["a"]) == {}


def test_a_cache_that_cannot_be_written_is_done_without(model, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder is needed")
    lengths = np.linalg.norm(embedding.embed_texts(str(model), TEXTS), axis=1)
    np.testing.assert_allclose(lengths, 1, atol=1e-5)


def test_a_model_file_carries_the_featurizer_and_follows_a_moved_folder(
    model, tmp_path, monkeypatch
):
    y = from_rows([(n, a, int("good" in text)) for n, text in enumerate(TEXTS) for a in "ab"])
    fitted = crowdfit.MALFC().fit(TABLE, y, text="t", embed=str(model))
    expected = fitted.predict_proba(TABLE)
    fitted.save(tmp_path / "model.crowdfit")
    model.rename(tmp_path / "tiny")
    loaded = crowdfit.load(tmp_path / "model.crowdfit")
    with pytest.raises(InputError, match="no embedding model in the folder"):
        loaded.predict(TABLE)
    monkeypatch.chdir(tmp_path)
    np.testing.assert_allclose(loaded.predict_proba(TABLE), expected, atol=1e-5)


def test_other_weights_under_the_same_name_are_noticed(model, tmp_path):
    featurizer = Featurizer.fit(TABLE, dense=True, text="t", embed=model)
    save_tiny_model(tmp_path / "other", 1)
    shutil.copytree(tmp_path / "other", model, dirs_exist_ok=True)
    with pytest.raises(InputError, match="not the one that this model was trained with"):
        featurizer.transform(TABLE)


def test_code_in_a_model_folder_is_not_run(model, tmp_path):
    marker = tmp_path / "ran"
    (model / "custom.py").write_text(f"open({str(marker)!r}, 'w').close()\nclass Layer: pass\n")
    modules = json.loads((model / "modules.json").read_text())
    modules[-1]["type"] = "custom.Layer"
    (model / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(InputError, match="no code of its own"):
        embedding.embed_texts(str(model), TEXTS)
    assert not marker.exists()


def test_pickled_weights_are_refused(model):
    import torch
    from safetensors.torch import load_file

    torch.save(load_file(model / "model.safetensors"), model / "pytorch_model.bin")
    (model / "model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors weights"):
        embedding.embed_texts(str(model), TEXTS)


def test_pickled_weights_in_a_further_module_are_refused(model):
    encoder = sentence_transformers.SentenceTransformer(str(model), device="cpu")
    encoder.append(sentence_transformers.sentence_transformer.modules.Dense(8, 4))
    encoder.save(str(model), create_model_card=False)
    (weights,) = model.glob("*_Dense/model.safetensors")
    weights.unlink()
    encoder[-1].save(str(weights.parent), safe_serialization=False)
    with pytest.raises(InputError, match="pickled weights"):
        Featurizer.fit(TABLE, dense=False, text="t", embed=str(model))
