"""Downloads with a cache and retries. A file is in the cache whole, or not at all."""

import gzip
import ssl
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
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}


class MissingFileError(ComiError):
    """The server answers, but not with this file."""


def download(url: str, cache: Path) -> Path:
    """Return the path of a URL's file in the cache, downloading it first if it is not there."""
    address = urlsplit(url)
    folder, _, name = address.path.rpartition("/")
    # The address is shown and stored without any password that it holds.
    shown = address.netloc.rpartition("@")[2] + folder
    target = cache / quote(shown, safe="") / name
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as draft:
        resume_header: dict[str, str] = {}
        for wait in (*_WAITS, None):
            try:
                _receive(url, draft, resume_header)
                break
            except (requests.RequestException, EOFError, zlib.error) as error:
                reason, is_transient = _explain(error)
                if wait is None or not is_transient:
                    status = getattr(getattr(error, "response", None), "status_code", None)
                    error_class = MissingFileError if status in (403, 404) else ComiError
                    raise error_class(f"Could not download {shown}/{name}: {reason}.") from error
                progress.note(f"{name}: {reason}. Trying again.")
                time.sleep(wait)
    return target


def _receive(url: str, path: Path, resume_header: dict[str, str]) -> None:
    """Download to `path`, resuming a partial file if the server still has the same version.

    `resume_header` is updated in place: it carries the If-Range header from one try to the next.
    """
    offset = path.stat().st_size if resume_header and path.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if offset:
        headers |= {"Range": f"bytes={offset}-"} | resume_header
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        response.raise_for_status()
        if not response.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
            offset = 0
        resume_header.clear()
        validator = response.headers.get("ETag") or response.headers.get("Last-Modified")
        if validator and "Content-Encoding" not in response.headers:
            resume_header["If-Range"] = validator
        size = response.headers.get("Content-Length", "")
        total = offset + int(size) if size.isdigit() else None
        with (
            progress.step(f"Downloading {path.name}", total) as advance,
            path.open("ab" if offset else "wb") as file,
        ):
            for chunk in response.iter_content(_CHUNK):
                file.write(chunk)
                advance(offset + response.raw.tell())
    resume_header.clear()  # A whole file that fails its check is of no use to the next try.
    _check_complete(path)


def _check_complete(path: Path) -> None:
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
            return f"the server answered {status}", status in _TRANSIENT_STATUSES
        case requests.exceptions.SSLError() if _is_certificate_error(error):
            return "the server's certificate was not accepted", False
        case requests.exceptions.SSLError():
            return "the secure connection broke off", True
        case requests.ConnectionError() | requests.Timeout():
            return "the server cannot be reached", True
        case requests.TooManyRedirects() | ValueError():
            return "the address leads nowhere", False
    return "the file arrived cut off", True


def _is_certificate_error(error: BaseException | None) -> bool:
    """Whether a failed certificate check is among the causes that requests has wrapped."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
