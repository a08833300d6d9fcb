"""A loopback mirror with a certificate that nobody trusts, as python.org's Python finds all."""

import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gentools.course import cifar_or_stand_in
from gentools.data import published


@pytest.mark.posix
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl on the PATH")
@pytest.mark.slow
def test_the_lesson_says_why_it_stands_in_and_what_to_do(root, tmp_path, monkeypatch, capsys):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("GENTOOLS_CIFAR", raising=False)

    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        monkeypatch.setattr(published, "CIFAR_HUB", f"https://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert "stand-in" in cifar_or_stand_in().name
    said = capsys.readouterr().out
    assert "Install Certificates.command" in said and "STAND-IN" in said
