"""Who may see the explorer: on loopback, whoever has its address; elsewhere, its password."""

import asyncio
import base64
import secrets
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..serve.options import is_loopback

_SECONDS_PER_GUESS = 0.3
_HEADERS = {
    b"referrer-policy": b"no-referrer",
    b"x-content-type-options": b"nosniff",
    b"x-frame-options": b"DENY",
    b"cache-control": b"no-store",
}


class Guard:
    """ASGI middleware that refuses a request without the password or, if there is none, without the
    secret token in its address. It adds protective headers to every response."""

    def __init__(self, app: ASGIApp, token: str, password: str | None) -> None:
        self._app = app
        self._token = token
        self._password = password
        self._guessing = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS.items()]
            await send(message)

        if scope["type"] != "http":
            return
        request = HTTPConnection(scope)
        if self._password:
            refusal = await self._check_password(request, self._password)
        else:
            refusal = self._check_address(request)
            scope = {**scope, "root_path": f"/{self._token}"}
        await (refusal or self._app)(scope, receive, send_with_headers)

    async def _check_password(self, request: HTTPConnection, password: str) -> Response | None:
        """A refusal, or None if the password is right. Wrong guesses wait in turn."""
        credentials = b""
        with suppress(ValueError):
            credentials = base64.b64decode(
                request.headers.get("authorization", "").partition(" ")[2]
            )
        if secrets.compare_digest(credentials.partition(b":")[2], password.encode()):
            return None
        async with self._guessing:
            await asyncio.sleep(_SECONDS_PER_GUESS if credentials else 0)
        challenge = {"www-authenticate": 'Basic realm="comi-sql", charset="UTF-8"'}
        return PlainTextResponse("This explorer needs its password.", 401, challenge)

    def _check_address(self, request: HTTPConnection) -> Response | None:
        """A refusal, or None if the request is to a loopback name and has the token."""
        # A site whose name has been pointed at this computer must not pass for it.
        host = request.headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not is_loopback(name):
            return PlainTextResponse("This explorer answers only to localhost.", 403)
        _, token, *rest = request.scope["path"].split("/", 2)
        if not (rest and secrets.compare_digest(token.encode(), self._token.encode())):
            return PlainTextResponse("Open the address that comi-sql explore printed.", 403)
        return None
