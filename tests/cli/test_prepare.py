"""Downloads are stood in for here. Their own tests are in `tests/data`."""

import os
import socket
from pathlib import Path

import huggingface_hub
import pytest

from gentools.cli import prepare
from gentools.training import Training, export, load_model


@pytest.mark.slow
def test_a_prepared_folder_is_readable_by_all_and_needs_no_network(gentools, tiny, monkeypatch):
    list(Training(tiny, "run", model="diffusers-unet", steps=1, batch_size=2))
    export(load_model("run"), "on-the-hub")
    asked, online = [], False

    def fetch_data(folder, split):
        if not online:
            raise ConnectionError("no mirror answered")
        os.close(os.open(folder / split, os.O_CREAT, 0o600))

    def snapshot_download(name, **_):
        asked.append(name)
        return "on-the-hub"

    monkeypatch.delenv("GENTOOLS_OFFLINE", raising=False)
    monkeypatch.setattr(prepare, "DOWNLOADED", dict.fromkeys(prepare.DATA_SETS, fetch_data))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    status, out, err = gentools("prepare room")
    assert status == 1 and "no mirror answered" in out and "could not fetch mnist" in err
    online = True
    assert gentools("prepare room").status == 0 and asked == list(prepare.MODELS)
    assert all(path.stat().st_mode & 0o004 for path in Path("room").rglob("*"))

    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda *_, **__: pytest.fail("online")
    )
    monkeypatch.setenv("GENTOOLS_DATA", "room")
    assert load_model("google/ddpm-cifar10-32").shape == tiny.shape


@pytest.mark.posix
def test_what_was_in_the_folder_keeps_its_rights(gentools, monkeypatch):
    monkeypatch.setattr(prepare, "MODELS", ())
    fetch = lambda folder, split: (folder / split).touch(0o600)  # noqa: E731
    monkeypatch.setattr(prepare, "DOWNLOADED", dict.fromkeys(prepare.DATA_SETS, fetch))
    Path("room").mkdir(0o700)
    Path("room/marks").mkdir(0o700)
    Path("room/marks/all.csv").touch(0o600)
    assert "Others cannot enter room" in gentools("prepare room").out
    modes = {path.name: path.stat().st_mode & 0o777 for path in Path().rglob("*")}
    assert modes == {"room": 0o700, "marks": 0o700, "all.csv": 0o600, "train": 0o644, "test": 0o644}


def test_offline_it_contacts_nothing(gentools, monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("this test has no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setenv("GENTOOLS_OFFLINE", "1")
    status, out, _ = gentools("prepare room")
    assert status == 1 and attempts == []
    assert out.count("GENTOOLS_OFFLINE is set") == len(prepare.DATA_SETS + prepare.MODELS)
