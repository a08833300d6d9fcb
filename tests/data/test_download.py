"""Downloads retry and resume. The server is on the loopback address, and follows a script."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gentools.data import download
from gentools.data.download import Remote, fetch

CONTENT = bytes(range(250)) * 4


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It answers each request by the next step of `script`, and records where each one starts."""
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            step = server.script.pop(0)
            start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=")[:-1])
            server.starts.append(start)
            if step == "hang up":
                return
            if step.isdigit() or start >= len(CONTENT):
                self.send_error(int(step) if step.isdigit() else 416)
                return
            start = 0 if step == "from the start" else start
            body = bytes(len(CONTENT) - start) if "wrong" in step else CONTENT[start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100] if "cut" in step or step == "stall" else body)
            if step == "stall":
                finished.wait(30)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/file"
        server.remote = Remote(tmp_path / "file", [url], hashlib.sha256(CONTENT).hexdigest())
        server.starts = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        finished.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("script", "starts"),
    [
        (["503", "429", "whole"], [0, 0, 0]),
        (["hang up", "whole"], [0, 0]),
        (["cut"] * 5 + ["whole"], [0, 100, 200, 300, 400, 500]),
        (["cut", "503", "cut", "whole"], [0, 100, 100, 200]),
        (["cut", "from the start"], [0, 100]),
        (["wrong and cut", "503", "whole", "whole"], [0, 100, 100, 0]),
        pytest.param(["stall", "whole"], [0, 100], marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_download_recovers(server, tmp_path, monkeypatch, script, starts):
    if "stall" in script:
        monkeypatch.setattr(download, "TIMEOUT", 2)
    server.script = list(script)
    assert fetch([server.remote], "").read_bytes() == CONTENT
    assert server.starts == starts and [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_later_run_continues_where_an_earlier_one_gave_up(server):
    server.script = ["cut", "503", "503", "503", "whole"]
    with pytest.raises(ConnectionError, match=r"(?s)503.*Put it there"):
        fetch([server.remote], "Put it there.")
    assert not server.remote.path.exists()
    assert fetch([server.remote], "").read_bytes() == CONTENT and server.starts[-1] == 100


def test_a_run_that_was_killed_after_the_last_byte_needs_no_more(server):
    server.script = ["whole"]
    download._partial_path(server.remote, server.remote.urls[0]).write_bytes(CONTENT)
    assert fetch([server.remote], "").read_bytes() == CONTENT and server.starts == [len(CONTENT)]


@pytest.mark.parametrize("fault", ["404", "wrong"])
def test_a_lasting_fault_is_not_retried_and_leaves_nothing(server, tmp_path, fault):
    server.script = [fault, "whole"]
    with pytest.raises(ConnectionError):
        fetch([server.remote], "")
    assert server.starts == [0] and not list(tmp_path.iterdir())
