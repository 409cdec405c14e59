"""A program written against the last release keeps working. Additions are allowed."""

import json

import pytest
from project import released_interface as interface
from project.released_interface import breaks, column_breaks, flag_breaks, signature

RELEASED = json.loads(interface.SNAPSHOT.read_text())

pytestmark = pytest.mark.filterwarnings("ignore")


def test_public_names_and_signatures():
    assert breaks(RELEASED["python"], interface.describe_python()) == []


def test_arguments_and_flags():
    today = interface.describe_commands()
    assert breaks(RELEASED["commands"], today, flag_breaks) == []
    added = today.keys() - RELEASED["commands"].keys()
    to_released = [name for name in added if name.split()[0] in RELEASED["commands"]]
    assert [name for name in to_released if today[name]["required"]] == []


def test_fitted_attributes_and_returned_objects():
    today = interface.describe_results(RELEASED["estimators"])
    assert breaks(RELEASED["results"]["names"], today["names"]) == []
    assert breaks(RELEASED["results"]["tables"], today["tables"], column_breaks) == []


def test_output_files_with_their_columns_and_keys():
    today = interface.describe_outputs()
    assert breaks(RELEASED["outputs"]["names"], today["names"]) == []
    assert breaks(RELEASED["outputs"]["tables"], today["tables"], column_breaks) == []


@pytest.mark.parametrize(
    ("today", "compatible"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a=0, b=1, new=0, c=2, *, other=0: 0, True),
        (lambda a, new=0, b=1, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, /, b=1, *, c=2: 0, False),
        (lambda a, b=1: 0, False),
        (lambda a, b=1, *, c=3: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, b=1, *, c=2, new: 0, False),
    ],
)
def test_only_additions_to_a_signature_pass(today, compatible):
    released = signature(lambda a, b=1, *, c=2: 0)
    assert (breaks({"f": released}, {"f": signature(today)}) == []) == compatible


@pytest.mark.parametrize(
    ("change", "compatible"),
    [
        ({"choices": ["a", "b", "c"], "many": True}, True),
        ({"choices": ["a"]}, False),
        ({"default": "b"}, False),
        ({"required": True}, False),
        ({"takes_value": False}, False),
    ],
)
def test_only_additions_to_a_flag_pass(change, compatible):
    flag = {"required": False, "default": "a", "takes_value": True, "many": False}
    flag["choices"] = ["a", "b"]
    assert (list(flag_breaks(flag, flag | change)) == []) == compatible


@pytest.mark.parametrize(("today", "compatible"), [("axb", True), ("ba", False), ("a", False)])
def test_only_added_columns_pass(today, compatible):
    assert (list(column_breaks(["a", "b"], list(today))) == []) == compatible
