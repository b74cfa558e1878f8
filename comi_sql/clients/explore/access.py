"""Who may see the explorer: on loopback, whoever has its address; elsewhere, its password."""

import asyncio
import base64
import secrets
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..serve.options import is_loopback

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

        if scope["type"] == "http":
            own = scope if self._password else {**scope, "root_path": f"/{self._token}"}
            await (await self._refusal(HTTPConnection(scope)) or self._app)(own, receive, sending)

    async def _refusal(self, request: HTTPConnection) -> Response | None:
        if self._password:
            given = b""
            with suppress(ValueError):
                given = base64.b64decode(request.headers.get("authorization", "").partition(" ")[2])
            if secrets.compare_digest(given.partition(b":")[2], self._password.encode()):
                return None
            async with self._guessing:
                await asyncio.sleep(0.3 * bool(given))
            asking = {"www-authenticate": 'Basic realm="comi-sql", charset="UTF-8"'}
            return PlainTextResponse("This explorer needs its password.", 401, asking)
        # A site whose name has been pointed at this computer must not pass for it.
        host = request.headers.get("host", "")
        if not is_loopback(
            host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0]
        ):
            return PlainTextResponse("This explorer answers only to localhost.", 403)
        _, token, *rest = request.scope["path"].split("/", 2)
        if not (rest and secrets.compare_digest(token.encode(), self._token.encode())):
            return PlainTextResponse("Open the address that comi-sql explore printed.", 403)
        return None
