"""Made-up exports, each after a fault that real ones show, beside what they should give."""

import csv
import shlex
from pathlib import Path

import pytest

from crowdfit import InputError

FOLDER = Path(__file__).parent / "export_cases"
CASES = list(csv.DictReader((FOLDER / "expected.csv").read_text(encoding="utf-8").splitlines()))
# The exports that are refused, and the cause that the message gives.
REFUSED = {
    "argilla-ranking.jsonl": "are rankings.*kind='pairwise'",
    "doccano-spans": "are spans",
    "ls-csv-spans-and-data.csv": "'label' are spans.*'source'.*label=",
    "ls-span-text-as-label.json": "'entity' are spans",
    "prodigy-manual-spans.jsonl": "are spans",
    "zoo-question-ends-in-text.csv": "several questions.*any text.*upside down.*label=",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_case_gives_its_votes_or_names_the_cause(case, read):
    words = shlex.split(case["options"])
    options = {k[2:].replace("-", "_"): v for k, v in zip(words[::2], words[1::2], strict=True)}
    if case["file"] in REFUSED:
        assert case["refusal"] != "no"
        with pytest.raises(InputError, match=REFUSED[case["file"]]):
            read(FOLDER / case["file"], **options)
        return
    y = read(FOLDER / case["file"], **options).y
    found = [y.n_labels, len(y.items), len(y.annotators), len(y.classes)]
    assert found == [int(case[name]) for name in ("votes", "items", "annotators", "classes")]
    assert case["a_class"] in ("", *y.classes)
