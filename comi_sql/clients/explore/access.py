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
    def __init__(self, app: ASGIApp, token: str, password: str | None) -> None:
        self._app, self._token, self._password = app, token, password
        self._guessing = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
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
        await (refusal or self._app)(scope, receive, sending)

    async def _check_password(self, request: HTTPConnection, password: str) -> Response | None:
        given = b""
        with suppress(ValueError):
            given = base64.b64decode(request.headers.get("authorization", "").partition(" ")[2])
        if secrets.compare_digest(given.partition(b":")[2], password.encode()):
            return None
        async with self._guessing:
            await asyncio.sleep(_SECONDS_PER_GUESS if given else 0)
        asking = {"www-authenticate": 'Basic realm="comi-sql", charset="UTF-8"'}
        return PlainTextResponse("This explorer needs its password.", 401, asking)

    def _check_address(self, request: HTTPConnection) -> Response | None:
        # A site whose name has been pointed at this computer must not pass for it.
        host = request.headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not is_loopback(name):
            return PlainTextResponse("This explorer answers only to localhost.", 403)
        _, token, *rest = request.scope["path"].split("/", 2)
        if not (rest and secrets.compare_digest(token.encode(), self._token.encode())):
            return PlainTextResponse("Open the address that comi-sql explore printed.", 403)
        return None
