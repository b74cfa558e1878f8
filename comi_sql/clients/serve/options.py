"""Where the server listens, and its limits."""

import ipaddress
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

import duckdb

from ...errors import ComiError

USER = "comi"

_LEAST_MEMORY = 100 * 10**6


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 5433
    certificate: Path | None = None
    key: Path | None = None
    time_limit: float = 300
    max_connections: int = 50
    cache_mb: int = 512
    memory_limit: str | None = None

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise ComiError("--tls-key needs --tls-cert.")
        if not self.certificate and not is_loopback(self.host):
            raise ComiError(
                f"{self.host!r} is not a loopback address, so the data would cross the network"
                " unencrypted. Give --tls-cert and --tls-key, or leave --host out."
            )
        for name, value, ok, rule in (
            ("--port", self.port, 0 <= self.port <= 65535, "from 0 to 65535"),
            ("--time-limit", self.time_limit, self.time_limit > 0, "above 0"),
            ("--max-connections", self.max_connections, self.max_connections > 0, "above 0"),
            ("--cache-mb", self.cache_mb, self.cache_mb >= 0, "0 or more"),
        ):
            if not ok:
                raise ComiError(f"{name} must be {rule}, not {value}.")
        if self.memory_limit is not None and _size_in_bytes(self.memory_limit) < _LEAST_MEMORY:
            raise ComiError(
                "--memory-limit must be a size of 100MB or more with its unit, such as 4GB,"
                f" not {self.memory_limit!r}."
            )

    def memory_bytes(self) -> int:
        """The memory limit, which by default is half of the machine's or the container's memory."""
        if self.memory_limit is not None:
            return _size_in_bytes(self.memory_limit)
        with duckdb.connect() as connection:
            ((duckdb_limit,),) = connection.sql("SELECT current_setting('memory_limit')").fetchall()
        return _size_in_bytes(duckdb_limit) * 5 // 8  # DuckDB's own default is four fifths.

    def tls(self) -> ssl.SSLContext | None:
        if self.certificate is None:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            raise ComiError(
                f"--tls-cert and --tls-key must be a matching pair of PEM files: {error}"
            ) from error
        return context


def _size_in_bytes(size: str) -> int:
    """Read a size such as 4GB or 512MiB. Text that is no size gives 0."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])(i?)b?", size.strip().lower())
    if match is None:
        return 0
    number, prefix, is_binary = match.groups()
    base = 1024 if is_binary else 1000
    return int(float(number) * base ** ("kmgt".index(prefix) + 1))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
