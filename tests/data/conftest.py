import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gentools.data import download, published


@pytest.fixture(autouse=True)
def no_real_mirrors(monkeypatch):
    """A test that has not set up a mirror of its own has none."""
    monkeypatch.delenv("GENTOOLS_OFFLINE", raising=False)
    monkeypatch.setattr(download, "WAITS", (0, 0))
    for owner, name in [
        (published.MNIST, "mirrors"),
        (published.FASHION, "mirrors"),
        (published, "STL_MIRRORS"),
    ]:
        monkeypatch.setattr(owner, name, ())
    for name in ("CIFAR_HUB", "CIFAR_TORONTO"):
        monkeypatch.setattr(published, name, "none:")


@pytest.fixture
def root(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("GENTOOLS_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def mirror(monkeypatch):
    """`mirror(files, fault)` is the address of a loopback server that has `files`, and `fault`."""
    served, finished = {}, threading.Event()

    class Mirror(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            _, fault, name = self.path.split("/")
            if fault == "stall":
                finished.wait(30)
                return
            wrong = {"html": b"<html>Sign in</html>", "other": gzip.compress(b"x")}
            body = wrong.get(fault, served.get(name, b""))
            self.send_response(int(fault) if fault.isdigit() else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:20] if fault == "cut" else body)

    def address(files, fault="none"):
        served.update(files)
        return f"http://127.0.0.1:{server.server_port}/{fault}/"

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "TIMEOUT", 1)
        yield address
        finished.set()
        server.shutdown()
