"""A URL is refused as such wherever a path is asked for, and nothing is opened or made."""

import socket

import pytest

import crowdfit

URL = "s3://bucket/x"


@pytest.fixture(autouse=True)
def no_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(socket, "getaddrinfo")
    (tmp_path / "labels.csv").write_text("item,annotator,label\n1,a,x\n1,b,y\n")
    yield
    assert not list(tmp_path.glob("*:"))


@pytest.mark.parametrize(
    "command",
    [
        f"aggregate {URL} --out out",
        f"aggregate labels.csv --out {URL}",
        f"aggregate labels.csv --gold {URL} --out out",
        f"train labels.csv --features {URL} --out out",
        f"predict {URL} --labels labels.csv --out out.csv",
        f"convert labels.csv --out {URL}.csv",
        f"aggregate labels.csv --out {URL} --scheduler local",
    ],
)
def test_commands(run, command):
    assert "s3:// is a URL" in run(*command.split(), status=2).stderr


def test_python_and_no_password_is_shown():
    model = crowdfit.MajorityVote().fit([[0, 1]])
    for call in (crowdfit.read_annotations, crowdfit.load, model.save):
        with pytest.raises(crowdfit.InputError, match="is a URL") as raised:
            call("store://me:secret@bucket/x")
        assert "secret" not in str(raised.value)
