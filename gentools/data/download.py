"""Download a file from the first mirror that has the right one. Downloads retry and resume.

The bytes arrive in a hidden `.partial` file beside their destination. It gets its real name only
when its checksum is right. If a download is interrupted, the next attempt continues from the end
of that file, even in a later run.
"""

import glob
import gzip
import hashlib
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from filelock import FileLock
from tqdm import tqdm

from gentools._hub import is_offline
from gentools._places import cache_folder

TIMEOUT = 10.0  # After this many seconds of silence, an attempt has failed.
WAITS = (1.0, 3.0)  # The seconds to wait before each further round of attempts.
TEMPORARY_STATUSES = {408, 429, 500, 502, 503, 504}
CERTIFICATES = (
    "This Python does not trust the site's certificate. With python.org's Python on a Mac, run "
    "'Install Certificates.command' in its folder under Applications. Behind a proxy, set "
    "SSL_CERT_FILE to the proxy's certificate.\n"
)


@dataclass(frozen=True)
class Remote:
    """A file that can be downloaded from any of its `urls`, and the `path` where it belongs."""

    path: Path
    urls: Sequence[str]
    checksum: str  # An MD5 or a SHA-256, in hexadecimal.
    unpacked: bool = False  # Whether the file is gzipped, and the checksum is of its content.

    def verify(self) -> None:
        """Raise `ValueError` unless the file at `path` is the right one."""
        if not self.matches(self.path):
            raise ValueError(f"{self.path}: its checksum is wrong; delete it to fetch a fresh copy")

    def matches(self, path: Path) -> bool:
        """Return whether the file at `path` has the right checksum."""
        algorithm = "md5" if len(self.checksum) == 32 else "sha256"
        try:
            with gzip.open(path) if self.unpacked else path.open("rb") as file:
                digest = hashlib.new(algorithm, usedforsecurity=False)
                return hashlib.file_digest(file, lambda: digest).hexdigest() == self.checksum
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return False


def fetch(choices: Sequence[Remote], otherwise: str) -> Path:
    """Return the first of the `choices` that is on the disk, or else download one.

    `otherwise` tells the user how to provide the file by hand, if every download fails.
    """
    if path := _on_disk(choices):
        return path
    try:
        if is_offline():
            raise ConnectionError(
                f"GENTOOLS_OFFLINE is set, so nothing is downloaded.\n{otherwise}"
            )
        with _lock(choices[0]):
            return _on_disk(choices) or _download_any(choices, otherwise)
    except ConnectionError as error:
        damaged = [remote.path for remote in choices if remote.path.is_file()]
        if not damaged:
            raise
        raise ValueError(f"{damaged[0]}: its checksum is wrong, and {error}") from None


def _on_disk(choices: Sequence[Remote]) -> Path | None:
    for remote in choices:
        if remote.path.is_file() and remote.matches(remote.path):
            return remote.path
    return None


def _lock(remote: Remote) -> FileLock:
    """Return the lock by which one process downloads a file while the others wait for it."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(cache_folder() / f".download-{remote.checksum[:16]}.lock")


def _download_any(choices: Sequence[Remote], otherwise: str) -> Path:
    """Try every mirror in turn. Then try again those whose failure may have been temporary."""
    mirrors = [(remote, url) for remote in choices for url in remote.urls]
    failures = {}
    for wait in (0, *WAITS):
        if mirrors:
            time.sleep(wait)
        to_retry = []
        for remote, url in mirrors:
            try:
                _download(remote, url)
            except (OSError, HTTPException, ValueError) as error:
                failures[url] = f"{url}: {error}"
                if _may_be_temporary(error, has_started=_partial_path(remote, url).exists()):
                    to_retry.append((remote, url))
            else:
                return remote.path
        mirrors = to_retry

    reasons = "; ".join(failures.values())
    advice = CERTIFICATES if "CERTIFICATE_VERIFY_FAILED" in reasons else ""
    raise ConnectionError(f"could not download {reasons}.\n{advice}{otherwise}")


def _may_be_temporary(error: Exception, *, has_started: bool) -> bool:
    if isinstance(error, HTTPError):
        return error.code in TEMPORARY_STATUSES
    if isinstance(error, URLError):
        # No connection was made. A computer without a network should be told so at once.
        return has_started or isinstance(error.reason, ConnectionResetError)
    return isinstance(error, TimeoutError | ConnectionError | HTTPException) or has_started


def _partial_path(remote: Remote, url: str) -> Path:
    """Each mirror has a partial file of its own, since mirrors may compress a file differently."""
    mirror = hashlib.sha256(url.encode()).hexdigest()[:8]
    return remote.path.with_name(f".{remote.path.name}.{mirror}.partial")


def _download(remote: Remote, url: str) -> None:
    """Download from one mirror. Reconnect at once for as long as each connection makes progress."""
    partial = _partial_path(remote, url)
    was_resumed = _size_of(partial) > 0
    while True:
        size_before = _size_of(partial)
        try:
            _receive(url, partial, remote.path.name)
            break
        except (TimeoutError, ConnectionError, HTTPException):
            if _size_of(partial) <= size_before:
                raise

    if remote.matches(partial):
        partial.replace(remote.path)
        for other in partial.parent.glob(f".{glob.escape(remote.path.name)}.*.partial"):
            other.unlink()
        return
    partial.unlink()
    if not was_resumed:
        raise ValueError("it sent a file with the wrong checksum")
    _download(remote, url)  # The fault may be in the bytes that an earlier attempt left.


def _receive(url: str, partial: Path, name: str) -> None:
    """Make one request for the bytes that `partial` lacks, and write them as they arrive."""
    start = _size_of(partial)
    headers = {"Range": f"bytes={start}-"} if start else {}
    try:
        response: HTTPResponse = urlopen(Request(url, headers=headers), timeout=TIMEOUT)
    except HTTPError as error:
        error.close()
        if start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # There are no more bytes. The checksum will show whether the file is whole.
        raise

    with response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:  # This server always starts again.
            start = 0
        total = None if response.length is None else start + response.length
        partial.parent.mkdir(parents=True, exist_ok=True)
        bar = tqdm(desc=name, total=total, initial=start, unit="B", unit_scale=True, delay=1)
        with partial.open("ab" if start else "wb") as file, bar:
            while chunk := response.read1(2**20):
                file.write(chunk)
                bar.update(len(chunk))
        if response.length:
            raise ConnectionError(f"the connection closed {response.length:,} bytes before the end")


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
