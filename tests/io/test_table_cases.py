"""The listed tables, each with the votes that it holds or the refusal that it needs."""

import csv
import shlex
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from crowdfit._cli.main import app

TABLES = Path(__file__).parent / "tables"
CASES = list(csv.DictReader((TABLES / "reading.csv").read_text().splitlines()))
# Where the list allows either, these are asked about, with this option. The others are read.
ASKED = {
    "agree-column.csv": "--columns",
    "median-column.csv": "--columns",
    "two-column-item.csv": "--item patient_id --item eye",
    "vote-counts.csv": "--input-format counts",
    "no-header.csv": "--no-header",
    "two-criteria.csv": "'fluency', 'accuracy'. Choose one with --label",
    "scales-by-rater.xlsx": "'G', 'R', 'B', 'A', 'S', 'severity'. Choose one with --label",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['file']} {case['options']}")
def test_a_listed_table(case, tmp_path):
    out = tmp_path / "votes.parquet"
    arguments = [str(TABLES / case["file"]), "--out", str(out), *shlex.split(case["options"])]
    result = CliRunner().invoke(app, ["convert", *arguments], catch_exceptions=False)
    if case["refusal"] == "must" or (case["refusal"] == "may" and case["file"] in ASKED):
        assert result.exit_code == 2, result.output
        assert ASKED[case["file"]] in result.output
        return
    assert result.exit_code == 0, result.output
    votes = pl.read_parquet(out)
    found = [len(votes), *(column.n_unique() for column in votes)]
    for name, count in zip(("votes", "items", "annotators", "classes"), found, strict=True):
        assert case[name] in ("", str(count)), name
