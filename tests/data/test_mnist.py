"""The download is tested on loopback, with 20 bundled digits in MNIST's file format."""

import gzip
import hashlib
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
import torchvision

from gentools._places import data_folder
from gentools.data import load_data, mnist

FAULTS = ["403", "503", "stall", "html", "cut", "other"]


@pytest.fixture
def files(digits, monkeypatch, tmp_path):
    files = {
        mnist.IMAGES: struct.pack(">4i", 2051, 20, 28, 28) + digits.items[:20].numpy().tobytes(),
        mnist.LABELS: struct.pack(">2i", 2049, 20) + bytes(digits.labels[:20].tolist()),
    }
    checksums = {name: hashlib.md5(content).hexdigest() for name, content in files.items()}
    monkeypatch.setattr(mnist, "MD5", checksums)
    monkeypatch.setattr(mnist, "MIRRORS", ())
    monkeypatch.setenv("GENTOOLS_DATA", str(tmp_path))
    return files


@pytest.fixture
def use_mirrors(files, monkeypatch):
    finished = threading.Event()

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            _, kind, name = self.path.split("/")
            if kind == "stall":
                finished.wait(30)
                return
            whole = gzip.compress(files[name.removesuffix(".gz")])
            body = {"html": b"<html>Sign in</html>", "other": gzip.compress(b"x")}.get(kind, whole)
            self.send_response(int(kind) if kind.isdigit() else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:20] if kind == "cut" else body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(mnist, "TIMEOUT", 1)
        base = f"http://127.0.0.1:{server.server_port}"
        yield lambda *kinds: monkeypatch.setattr(mnist, "MIRRORS", [f"{base}/{k}/" for k in kinds])
        finished.set()
        server.shutdown()


def put(folder, name, content):
    (folder / "MNIST/raw").mkdir(parents=True, exist_ok=True)
    (folder / "MNIST/raw" / name).write_bytes(content)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_mirror_is_passed_over_and_the_download_is_kept(use_mirrors, digits, fault):
    use_mirrors(fault, "good")
    assert torch.equal(load_data("mnist").items, digits.items[:20])
    use_mirrors()
    assert torch.equal(load_data("mnist").labels, digits.labels[:20])


def test_when_all_mirrors_fail_the_error_says_what_to_put_where(use_mirrors, tmp_path):
    use_mirrors(*FAULTS)
    with pytest.raises(ConnectionError) as error:
        load_data("mnist")
    assert f"{mnist.LABELS}.gz in {tmp_path / 'MNIST' / 'raw'}" in str(error.value)
    assert not list(tmp_path.iterdir())


def test_a_torchvision_folder_is_read_as_torchvision_reads_it(files, tmp_path, snapshot):
    for name, content in files.items():
        put(tmp_path, name, content)
        put(tmp_path, name.replace("train", "t10k"), content)
    before = snapshot(tmp_path)
    ours, theirs = load_data("mnist"), torchvision.datasets.MNIST(tmp_path)
    assert torch.equal(ours.items[:, 0], theirs.data) and torch.equal(ours.labels, theirs.targets)
    assert snapshot(tmp_path) == before


def test_a_damaged_file_is_named_and_left_alone(files, tmp_path, snapshot):
    put(tmp_path, mnist.IMAGES, files[mnist.IMAGES][:-1])
    before = snapshot(tmp_path)
    with pytest.raises(ValueError, match=f"{mnist.IMAGES}: its checksum"):
        load_data("mnist")
    assert snapshot(tmp_path) == before


def test_the_real_mnist_contains_the_bundled_digits(digits, monkeypatch):
    if len({path.stem for path in data_folder().glob("MNIST/raw/train-*")}) < 2:
        pytest.skip("MNIST is not on disk; set GENTOOLS_DATA to a folder that holds MNIST/raw")
    monkeypatch.setattr(mnist, "MIRRORS", ())

    def pairs(data):
        return set(
            zip((i.tobytes() for i in data.items.numpy()), data.labels.tolist(), strict=True)
        )

    full = load_data("mnist")
    assert len(full) == 60_000 and pairs(digits) <= pairs(full)
