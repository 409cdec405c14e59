"""Reaching a scheduler, and what the command refuses before it starts one."""

import importlib.util
import socket
from unittest.mock import Mock

import pytest

from crowdfit import InputError, MissingExtraError
from crowdfit._distributed import cluster as connecting


def test_local_stays_on_loopback_and_a_wrong_server_is_refused(monkeypatch):
    monkeypatch.setenv("CROWDFIT_THREADS", "1")
    with connecting.connect("local") as client:
        (worker,) = client.scheduler_info()["workers"]
        assert worker.startswith("tcp://127.0.0.1:")
        assert client.cluster.scheduler.http_server.address == "127.0.0.1"
        with pytest.raises(InputError, match="that is a Worker"), connecting.connect(worker):
            pass
        monkeypatch.setattr(connecting, "VERSION", "0.0.0")
        with pytest.raises(InputError, match="same version"):
            connecting.connect(client.scheduler.address).__enter__()


@pytest.mark.parametrize("listening", [False, True])
def test_a_port_without_a_scheduler_is_an_input_error(listening, monkeypatch):
    monkeypatch.setattr(connecting, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler"), connecting.connect(address):
            pass


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1", "tcp://127.0.0.1:port"])
def test_a_malformed_address_is_an_input_error(address):
    with pytest.raises(InputError, match="tcp://HOST:8786"), connecting.connect(address):
        pass


@pytest.mark.parametrize(
    ("package", "version", "message"),
    [
        ("dask", "2020.1.0", "This is dask 2030.1.0, and .* has 2020.1.0"),
        ("distributed", "2020.1.0", "This is distributed 2030.1.0"),
        ("python", "3.12.0.final.0", "This is Python 3.11, and .* has 3.12"),
        ("crowdfit", "0.0.0", "This is crowdfit .* has 0.0.0"),
    ],
)
def test_a_worker_of_another_version_is_named(package, version, message):
    here = {"dask": "2030.1.0", "distributed": "2030.1.0", "python": "3.11.7.final.0"}
    alike, client = {"packages": here | {"python": "3.11.2.final.0"}}, Mock()
    client.get_versions.return_value = {
        "client": {"packages": here},
        "scheduler": alike,
        "workers": {"a": alike, "dead": {}, "b": {"packages": here | {package: version}}},
    }
    client.run_on_scheduler.return_value = connecting.VERSION
    client.run.return_value = {"a": connecting.VERSION, "b": version}
    with pytest.raises(InputError, match=message):
        connecting._check_versions(client)


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"crowdfit\[dask\]"), connecting.connect("local"):
        pass


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["labels", "--method", "glad"], "majority, dawid-skene, one-coin, mace, ibcc"),
        (["labels"], "no file at this path"),
        (["-"], "standard input"),
        (["s3://bucket/labels"], "s3:// is a URL"),
    ],
)
def test_the_command_refuses_early(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(connecting, "local_cluster")
    result = run("aggregate", *arguments, "--out", "out", "--scheduler", "local", status=2)
    assert message in result.stderr
