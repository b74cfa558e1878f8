"""`comi-sql explore`: a study's pages, live, in a browser."""

import os
import secrets
import socket
from pathlib import Path

from ... import progress
from ...errors import ComiError
from ...study.folder import StrPath
from ..serve.options import Options, is_loopback

_SHORTEST_PASSWORD = 8


def explore(
    study: StrPath,
    host: str,
    port: int,
    tls: tuple[Path | None, Path | None],
    memory_limit: str | None,
) -> None:
    """Serve the explorer until Ctrl-C. `tls` has the files of a certificate and its key."""
    try:
        import uvicorn

        from .access import Guard
        from .app import application
    except ModuleNotFoundError as error:
        raise ComiError(
            f"The explorer needs {error.name}. Install it with: pip install 'comi-sql[explore]', "
            "or in a clone use: uv run --extra explore comi-sql explore"
        ) from None
    from .work import Workers

    password = None if is_loopback(host) else os.environ.get("COMI_SQL_PASSWORD", "")
    if password is not None and len(password) < _SHORTEST_PASSWORD:
        raise ComiError(
            f"{host!r} is not a loopback address, so others could reach the study. Set "
            f"COMI_SQL_PASSWORD to {_SHORTEST_PASSWORD} characters or more, or leave --host out."
        )
    certificate, key = tls
    options = Options(host, port, certificate=certificate, key=key, memory_limit=memory_limit)
    options.tls()  # Refuses a bad pair of files.
    workers = Workers(study, options.memory_bytes())
    token = secrets.token_urlsafe(18)
    listener = _listen(host, port)
    scheme = "https" if certificate else "http"
    name = f"[{host}]" if ":" in host else host
    address = f"{scheme}://{name}:{listener.getsockname()[1]}/"
    if password:
        print(f"Open {address}", flush=True)
        progress.note("Ctrl-C stops the explorer. The user name is any.")
    else:
        print(f"Open {address}{token}/", flush=True)
        progress.note("Ctrl-C stops the explorer.")
    workers.warm_up()
    configuration = uvicorn.Config(
        Guard(application(workers), token, password),
        log_level="warning",
        lifespan="off",
        ssl_certfile=certificate,
        ssl_keyfile=key,
        timeout_graceful_shutdown=1,
    )
    try:
        uvicorn.Server(configuration).run([listener])
    finally:
        workers.stop()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ComiError(f"Cannot listen on port {port} of {host}: {error}. Try --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
