"""Downloads with a cache and retries. A file is in the cache whole, or not at all."""

import gzip
import time
import zlib
from pathlib import Path
from urllib.parse import quote, urlsplit

import requests

from .. import progress
from ..errors import ComiError
from ..files import replacing

_WAITS = (1, 2, 4)
_TIMEOUT = 60
_CHUNK = 1 << 16
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


def download(url: str, cache: Path) -> Path:
    parts = urlsplit(url)
    folder, _, name = parts.path.rpartition("/")
    # The address is shown and stored without any password that it holds.
    shown = parts.netloc.rpartition("@")[2] + folder
    target = cache / quote(shown, safe="") / name
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    for wait in (*_WAITS, None):
        try:
            with replacing(target) as draft:
                _receive(url, draft)
            break
        except (requests.RequestException, EOFError, zlib.error) as error:
            reason, may_pass = _explain(error)
            if wait is None or not may_pass:
                raise ComiError(f"Could not download {shown}/{name}: {reason}.") from error
            progress.note(f"{name}: {reason}. Trying again.")
            time.sleep(wait)
    return target


def _receive(url: str, path: Path) -> None:
    with requests.get(url, stream=True, timeout=_TIMEOUT) as response:
        response.raise_for_status()
        size = response.headers.get("Content-Length", "")
        with (
            progress.step(
                f"Downloading {path.name}", int(size) if size.isdigit() else None
            ) as advance,
            path.open("wb") as file,
        ):
            for chunk in response.iter_content(_CHUNK):
                file.write(chunk)
                advance(response.raw.tell())
    _check(path)


def _check(path: Path) -> None:
    """Catch what HTTP lets through: a login page, or a body of no stated length that is cut off."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as packed:
                while packed.read(1 << 24):
                    pass
        except gzip.BadGzipFile as error:
            raise EOFError from error
    elif not start or start.lstrip().startswith(b"<"):
        raise ComiError(f"The server sent a web page or nothing in place of {path.name}.")


def _explain(error: Exception) -> tuple[str, bool]:
    """What went wrong, and whether trying again may help."""
    match error:
        case requests.HTTPError(response=requests.Response(status_code=403 | 404 as status)):
            return f"the server has no such file or refuses it ({status}); check the name", False
        case requests.HTTPError(response=requests.Response(status_code=status)):
            return f"the server answered {status}", status in _PASSING_STATUSES
        case requests.exceptions.SSLError():
            return "the server's certificate was not accepted", False
        case requests.ConnectionError() | requests.Timeout():
            return "the server cannot be reached", True
        case requests.TooManyRedirects() | ValueError():
            return "the address leads nowhere", False
    return "the file arrived cut off", True
