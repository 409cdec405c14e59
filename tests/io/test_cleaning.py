"""What becomes of ids, spellings, markers and repeats. Frames and files share this."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crowdfit import Annotations, CrowdfitWarning, InputError
from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import match_ids
from crowdfit._core.limits import MAX_CLASSES
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.votes import group_by_item

pytestmark = pytest.mark.filterwarnings("error::crowdfit.CrowdfitWarning")


def labelled(labels, **options):
    frame = pd.DataFrame({"item": range(len(labels)), "annotator": "ana", "label": labels})
    return Annotations.from_frame(frame, **options)


def labels_of(y):
    return y.to_frame()["label"].to_list()


@pytest.mark.parametrize(
    ("given", "merged"),
    [
        (["Bug", "bug", "bug "], "bug"),
        (["Bug", "Bug", "BUG"], "Bug"),
        (["1.0", "1.0", "1"], "1"),
        (["Yes", "Yes", "yes."], "Yes"),
        (["café", "café", "cafe\u0301"], "café"),
        (["no idea", "no idea", "no\u00a0 idea"], "no idea"),
    ],
)
def test_spellings_of_a_class_merge_with_a_note(given, merged):
    for labels in (given, given[::-1]):
        y = labelled(labels)
        assert labels_of(y) == [merged] * 3
        assert "merged" in y.notes[0]
    assert Annotations.from_wide([given]).classes.tolist() == [merged]


def test_different_classes_stay_apart():
    labels = [
        "1",
        "01",
        "10",
        "1e1",
        "1.5",
        "100.0",
        "task",
        "Yes, clearly",
        "Yes",
        "[unclear]",
        "C#",
        "C",
    ]
    assert labels_of(labelled(labels)) == labels
    assert labels_of(labelled(["a", "A"], classes=["A", "a"])) == ["a", "A"]


@pytest.mark.parametrize("marker", ["NA", "None", "null", "#N/A", "-1"])
def test_a_marker_is_a_class_until_it_is_declared(marker):
    labels = ["0", "1", marker, " "]
    with pytest.warns(CrowdfitWarning, match=f"missing='{marker}'"):
        assert labels_of(labelled(labels)) == labels[:3]
    assert labels_of(labelled(labels, classes=labels[:3])) == labels[:3]
    y = labelled(labels, missing=[marker.lower()])
    assert y.classes.tolist() == ["0", "1"]
    assert y._log.dropped == {"missing-value marker": 1, "blank label": 1}


def test_minus_one_in_an_array():
    y = Annotations.from_wide(np.array([[0, -1], [1, 1]]), missing=[-1])
    assert (y.n_labels, y.classes.tolist(), y.classes.dtype.kind) == (3, [0, 1], "i")
    for scale in ([-1, 1], [-2, -1, 0, 1, 2], ["+", "-"]):
        assert labels_of(labelled(scale)) == scale


@pytest.mark.parametrize(
    "both", ["a|b", "a; b", "a,b", "b\na", '["a", "b"]', "['b', 'a']", ["a", "b"], ("a", "b")]
)
def test_several_labels_in_one_answer(both):
    labels = ["a", "b", both]
    with pytest.raises(InputError, match=r"several labels.*multi_label="):
        labelled(labels)
    assert labelled(labels, multi_label="drop")._log.dropped == {"several labels": 1}
    assert len(labelled([*labels, "b|a"], multi_label="combine").classes) == 3


def test_lists_of_one_label_are_that_label():
    frame = pl.DataFrame({"item": [1, 2, 3], "annotator": "ana", "label": [["a"], [], None]})
    for table in (frame, frame.to_pandas()):
        assert labels_of(Annotations.from_frame(table)) == ["a"]


def test_free_text_and_too_many_classes():
    sentences = [f"answer {number}" for number in range(60)]
    with pytest.raises(InputError, match=r"60 different values in 60 rows.*label="):
        labelled(sentences)
    assert len(labelled(sentences, classes=sentences).classes) == 60
    assert len(labelled(list(range(MAX_CLASSES)) * 2).classes) == MAX_CLASSES
    with pytest.raises(InputError, match="the limit is 2,000 classes"):
        labelled(list(range(MAX_CLASSES + 1)) * 2)


def test_ids_that_look_the_same_merge_and_others_do_not():
    items = ["é", "e\u0301", " é", "007", "7", 7, " x"]
    frame = pd.DataFrame({"item": items, "annotator": range(7), "label": "a"})
    y = Annotations.from_frame(frame)
    assert dict(zip(y.items, y.labels_per_item(), strict=True)) == {
        "é": 3,
        "007": 1,
        "7": 2,
        " x": 1,
    }
    assert "merged" in y.notes[0]
    known = np.array(["007", "7", " x", "x", "y "], dtype=object)
    assert match_ids(np.array([7, "x", "y", "07"], dtype=object), known).tolist() == [1, 3, 4, -1]
    with pytest.warns(CrowdfitWarning, match="differ only in case"):
        Annotations.from_frame(pl.DataFrame({"item": 1, "rater": ["Ana", "ana"], "label": "a"}))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_integer_ids_at_the_ends_of_their_range(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for cells in ([high, low, high], [high, high - 2], [low + 3, low]):
        array = np.array(cells, dtype=dtype)
        for column in (array, pd.Series(array), pl.Series(array), cells):
            encoded = encode(column)
            assert encoded.values.tolist() == sorted(set(cells))
            assert encoded.values[encoded.codes].tolist() == cells


@pytest.mark.parametrize("repeats", ["last", "first", "all"])
# With this many annotators, an item, an annotator and a row number do not fit in one sort key.
@pytest.mark.parametrize("n_annotators", [4, 2**56])
def test_grouping_and_repeats_against_a_dict(repeats, n_annotators):
    rows = np.random.default_rng(0).integers([30, 4, 3], size=(200, 3), dtype=np.int32)
    given = {}
    for item, annotator, label in rows.tolist():
        given.setdefault((item, annotator), []).append(label)
    pick = {"last": slice(-1, None), "first": slice(1), "all": slice(None)}[repeats]
    sizes = (30, n_annotators, 3)
    columns = [
        Encoded(codes, np.broadcast_to(0, size)) for codes, size in zip(rows.T, sizes, strict=True)
    ]
    log = ReadLog()
    votes = group_by_item(*columns[:2], columns[2].codes, Nominal(np.arange(3)), repeats, log)
    items = np.repeat(np.arange(30), np.diff(votes.indptr))
    found = list(zip(items, votes.annotator_codes, votes.values, strict=True))
    assert found == [(*pair, label) for pair in sorted(given) for label in given[pair][pick]]
    conflicting = sum(label not in own[pick] for own in given.values() for label in own)
    assert log.dropped["conflicting repeat"] == conflicting
    assert log.dropped["exact repeat"] == len(rows) - len(found) - conflicting


@pytest.mark.parametrize("last", ["7", "007", "+7", "-7", "-0", "7.0", "1e1", None])
def test_a_long_column_of_digits_stays_text(last):
    cells = [str(number % 50) for number in range(10_000)] + [last]
    encoded = encode(pl.Series(cells))
    assert np.append(encoded.values, None)[encoded.codes].tolist() == cells
    assert encoded.values[-2:].tolist() == ["48", "49"]


def test_ids_that_pandas_wrote_as_floats():
    floats = np.array(["12.0", "13.0"], dtype=object)
    assert match_ids(floats, np.array([13, 12])).tolist() == [1, 0]
    y = Annotations.from_frame(pl.DataFrame({"item": ["12", "12.0"], "annotator": 1, "label": 1}))
    assert len(y) == 2
    assert "'12', '12.0' are all different" in y.notes[0]


@pytest.mark.parametrize(
    "ordered",
    [
        ["t", "t2", "t02", "t10"],
        ["a9", "a10", "b1"],
        ["-3", "007", "7", "10", "1e3"],
        ["t2", "t" + "1" * 30],
    ],
)
def test_text_ids_are_in_natural_order(ordered):
    assert encode(ordered[::-1]).values.tolist() == ordered
