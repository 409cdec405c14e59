"""The reproduction's quick mode, on a tiny stand-in for the data folder."""

import importlib.util

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from benchmarks.reproduce import attacks, splits
from benchmarks.reproduce.__main__ import main
from benchmarks.reproduce.output import update_page
from benchmarks.reproduce.published import PUBLISHED
from benchmarks.reproduce.runs import Runs
from crowdfit import simulate

HAS_TORCH = importlib.util.find_spec("torch") is not None


def write_csv(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.write_csv(path)


def write_learning(folder, table, truth):
    """Odd rows are for testing, and even ones get simulated labels."""
    for part, first in (("train", 0), ("test", 1)):
        labels = pl.DataFrame({"label": truth[first::2]}).with_row_index("item")
        write_csv(labels, folder / f"{part}_truth.csv")
        table[first::2].with_row_index("item").write_parquet(folder / f"{part}.parquet")
    y = simulate.confusion_annotators(truth[::2], [0.9, 0.8, 0.7], random_state=0)
    write_csv(y.to_frame(), folder / "labels.csv")


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    loaders = {"iris": (load_iris, 2), "wine": (load_wine, 3), "pima": (load_breast_cancer, 8)}
    for name, (load, step) in loaders.items():
        features, truth = (part[::step] for part in load(return_X_y=True))
        write_csv(pl.DataFrame(features).with_columns(label=truth), folder / f"uci/{name}.csv")
    features, truth = load_iris(return_X_y=True)
    write_learning(folder / "learn/music", pl.DataFrame(features), truth)
    write_csv(pl.read_csv(folder / "learn/music/labels.csv"), folder / "crowd/music/labels.csv")
    write_csv(pl.read_csv(folder / "learn/music/train_truth.csv"), folder / "crowd/music/truth.csv")
    return folder


def test_quick_mode_reports_every_method_and_resumes(data, tmp_path, capsys, monkeypatch):
    methods = [method for method in splits.METHODS if not method.startswith("rcdnn")]
    out = tmp_path / "out"
    arguments = [str(data), "--quick", "--out", str(out), "--methods", *methods]
    main(arguments)
    report = capsys.readouterr().out
    for method in methods:
        rows = [row for row in report.splitlines() if row.startswith(f"| {method.upper()} |")]
        means = [float(row.split("**")[1]) for row in rows if "**" in row]
        assert len(means) == 5
        assert means[0] > 80
    assert "(99.6)" in report  # GPC-MV on Iris, as published
    assert "M = 8, random start" in report
    assert len(list(out.glob("*.png"))) == 4

    monkeypatch.delattr(splits.Split, "fit")
    main([*arguments, "--only", "simulated", "real"])
    assert report.startswith(capsys.readouterr().out)


@pytest.mark.skipif(not HAS_TORCH, reason="RCDNN needs the torch extra")
def test_iris_figures_are_drawn(data, tmp_path, capsys):
    main([str(data), "--quick", "--out", str(tmp_path), "--only", "iris"])
    assert "Test AUC" in capsys.readouterr().out
    assert len(list(tmp_path.glob("iris-*.png"))) == 3


def test_shared_steps_change_no_score():
    features, truth = (part[::8] for part in load_breast_cancer(return_X_y=True))
    clean = splits.simulated_split(features, truth, table=5, repeat=0)
    larger = attacks._attack(clean, "spammers", 3, clean)
    larger.fit("kaar")
    shared = attacks._attack(clean, "spammers", 1, larger)
    shared.fit("lkaar-lr")
    assert len(shared.shared) == 2
    alone = attacks._attack(clean, "spammers", 1, clean)
    np.testing.assert_allclose(
        *(split.fit("lkaar-gpc").predict_proba(clean.test) for split in (shared, alone))
    )


def test_text_becomes_latent_semantic_features(tmp_path):
    truth = np.arange(40) // 20
    texts = [f"{['dull', 'fine'][label]} film number{row % 7}" for row, label in enumerate(truth)]
    write_learning(tmp_path / "learn/polarity", pl.DataFrame({"text": texts}), truth)
    assert splits.real_split(tmp_path, "polarity").score("ma-lfc")["auc"] == 100


def test_a_run_cut_off_in_mid_line_is_done_again(tmp_path):
    path = tmp_path / "runs.jsonl"
    for repeat in (0, 1):
        Runs(path).get(lambda: {"auc": 1}, repeat=repeat)
    path.write_text(path.read_text()[:-2])
    assert [Runs(path).get(lambda: {"auc": 2}, repeat=n)["auc"] for n in (0, 1)] == [1, 2]
    assert Runs(path).get(lambda: {"auc": 3}, repeat=1)["auc"] == 2


def test_published_rows_give_the_papers_own_averages():
    """The paper averages nine sets; Western is the ninth."""
    for table, western, average in ((4, 89.61, 89.41), (5, 87.94, 86.72)):
        mean = np.mean([*PUBLISHED[table, "auc"]["rcdnn"], western])
        assert mean == pytest.approx(average, abs=0.01)


def test_updating_the_page_replaces_one_block_and_its_images(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Top\n<!-- iris -->\nold\n<!-- /iris -->\n![Map](images/map.png)\n")
    (tmp_path / "images").mkdir()
    for name in ("map.png", "unused.png"):
        (tmp_path / name).write_bytes(b"new")
    update_page(page, "iris", "new", images=tmp_path)
    assert page.read_text() == "Top\n<!-- iris -->\nnew\n<!-- /iris -->\n![Map](images/map.png)\n"
    assert [path.name for path in (tmp_path / "images").iterdir()] == ["map.png"]
