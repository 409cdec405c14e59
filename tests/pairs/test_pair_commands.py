import json
from pathlib import Path

import polars as pl
import pytest
from scipy.stats import kendalltau

ARENA = Path(__file__).with_name("arena.csv")  # simulated judges
PAIRWISE = ("--kind", "pairwise")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_arena_read_as_classes_names_the_kind(run):
    assert "--kind pairwise" in run("convert", ARENA, status=2).stderr
    assert "--kind pairwise" in run("convert", ARENA, "--label", "winner").stderr


@pytest.mark.parametrize("method", ["auto", "bradley-terry"])
def test_an_arena_from_labels_to_predictions(run, method):
    Path("gold.csv").write_text("model,score\nm1,1300\nm4,1000\nm9,900\n")
    result = run(
        "aggregate", ARENA, *PAIRWISE, "--method", method, "--gold", "gold.csv", "--out", "o"
    )
    assert "'m1' > 'm2' > 'm3' > 'm4'" in result.stdout
    assert "2 of the 3 gold labels" in result.stderr
    consensus, annotators = pl.read_csv("o/consensus.csv"), pl.read_csv("o/annotators.csv")
    assert consensus.columns == ["item", "score", "low", "high", "rank", "votes", "group"]
    assert annotators.columns[:4] == ["annotator", "labels", "side_bias", "verdict"]
    assert annotators.filter(pl.col("side_bias") > 1)["annotator", "verdict"].rows() == [
        ("lefty", "one-sided")
    ]
    assert "1 annotator favours one side" in Path("o/report.html").read_text()
    assert "1,500 labels on 4 items" in Path("o/report.html").read_text()
    run("predict", "o/model.crowdfit", "--labels", ARENA, "--out", "again.csv")
    again = pl.read_csv("again.csv")
    assert again.columns == consensus.columns
    assert again["score"].to_list() == pytest.approx(consensus["score"].to_list(), abs=1e-3)


def test_convert(run):
    lines = run("convert", ARENA, *PAIRWISE).stdout.splitlines()
    assert (lines[:2], len(lines)) == (["annotator,left,right,label", "j1,m3,m4,m3"], 1501)


def test_ids_stay_text_in_the_report(run):
    Path("labels.csv").write_text(ARENA.read_text().replace("m1", "<b>m1").replace("j1", "<b>j1"))
    run("aggregate", "labels.csv", *PAIRWISE, "--out", "o")
    page = Path("o/report.html").read_text()
    assert "&lt;b&gt;m1" in page
    assert "<b>m1" not in page
    assert "<b>j1" not in page


def test_evaluate(run):
    def scored(ranking, gold):
        Path("ranking.csv").write_text(ranking)
        Path("gold.csv").write_text(gold)
        result = run("evaluate", "ranking.csv", "--gold", "gold.csv", *PAIRWISE, "--json")
        return json.loads(result.stdout)

    ranking, gold = "item,score\nd,4\na,1\nb,3\nc,2\n", "item,score\na,1\nb,2\nc,2\nd,5\ne,0\n"
    expected = kendalltau([1, 3, 2, 4], [1, 2, 2, 5])[0]
    assert scored(ranking, gold) == {"items": 4, "kendall_tau": pytest.approx(expected)}
    winners = "left,right,label\na,b,b\nc,b,c\na,c,right\n"
    assert scored(ranking, winners) == {"items": 3, "kendall_tau": pytest.approx(1 / 3)}
    grouped = "item,score,group\nd,0.1,2\na,-1,1\nb,1,1\nc,-0.1,2\n"
    assert scored(grouped, gold) == {"items": 4, "kendall_tau": pytest.approx(1)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("train", *PAIRWISE), "Use crowdfit aggregate"),
        (("compare", *PAIRWISE), "aggregate"),
        (("aggregate", *PAIRWISE, "--scheduler", "local"), "Leave out --scheduler"),
        (("aggregate", *PAIRWISE, "--method", "mace"), "auto, bradley-terry"),
        (("aggregate", "--method", "bradley-terry"), "takes pairwise labels"),
        (("aggregate", "--left", "model_a"), "--kind pairwise"),
    ],
)
def test_clear_errors(run, arguments, message):
    assert message in run(*arguments, ARENA, "--out", "o", status=2).stderr
    assert not Path("o").exists()
