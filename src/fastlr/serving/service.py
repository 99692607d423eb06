"""The HTTP side of the service: routes, limits and errors, on Starlette and Uvicorn."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from functools import lru_cache

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from fastlr.serving.answers import Answers, TooLarge, encoded
from fastlr.serving.watching import Watched
from fastlr.support.errors import quoted

# Seconds between looks at the model's file.
WATCH_INTERVAL = 0.2
# Seconds that requests under way are given when the service is told to stop.
GRACE = 10
JSON = b"content-type", b"application/json"
ROUTES = "the routes are POST /predict, POST /explain and GET /health"


class Service:
    """An ASGI application. It answers only to the names in `hosts`, unless that is None."""

    def __init__(self, model: Watched, max_body: int, hosts: Collection[str] | None) -> None:
        self._model, self._max_body = model, max_body
        self._hosts = None if hosts is None else frozenset(map(str.lower, hosts))
        self._posts = {"/predict": Answers.predict, "/explain": Answers.explain}
        self._others = Starlette(
            routes=[Route("/health", self._health)],
            exception_handlers={HTTPException: self._no_route},
            lifespan=self._watching,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The posts skip Starlette's router and middleware, which cost more than a prediction."""
        if scope["type"] != "http":
            return await self._others(scope, receive, send)
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"localhost")
        if self._hosts is not None and not _is_ours(host, self._hosts):
            advice = "start it with --allow-host to add a name"
            status, body = 403, _error(f"the service is not named {quoted(host)}; {advice}")
        elif scope["method"] == "POST" and (answer := self._posts.get(scope["path"])):
            try:
                length = int(headers.get(b"content-length", 0))
                request = await self._body(length, receive)
                status, body = 200, await answer(self._model.answers, request)
            except (ValueError, TypeError) as error:
                status, body = 413 if isinstance(error, TooLarge) else 400, _error(error)
            except ClientDisconnect:
                return
        else:
            return await self._others(scope, receive, send)
        sent = [JSON, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": sent})
        await send({"type": "http.response.body", "body": body})

    async def _body(self, length: int, receive: Receive) -> bytes:
        """`length` is that which the request declares. One that comes in chunks declares none."""
        chunks, size, more = [], 0, True
        while more and max(length, size) <= self._max_body:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(message["body"])
            size, more = size + len(chunks[-1]), message.get("more_body", False)
        if more or size > self._max_body:
            raise TooLarge(f"the body is over the limit of {self._max_body:,} bytes")
        return b"".join(chunks)

    async def _health(self, request: Request) -> Response:
        return Response(encoded(self._model.health()), media_type="application/json")

    async def _no_route(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if request.scope["path"] in self._posts:
            error = HTTPException(405, headers={"Allow": "POST"})
        body = _error(f"{error.detail.lower()}; {ROUTES}")
        return Response(body, error.status_code, error.headers, "application/json")

    @asynccontextmanager
    async def _watching(self, app: Starlette) -> AsyncIterator[None]:
        async def watch() -> None:
            while True:
                await asyncio.sleep(WATCH_INTERVAL)
                await asyncio.to_thread(self._model.refresh)

        watcher = asyncio.create_task(watch())
        yield
        watcher.cancel()


def _error(cause: object) -> bytes:
    return encoded({"error": str(cause)})


@lru_cache(maxsize=64)
def _is_ours(header: bytes, hosts: frozenset[str]) -> bool:
    """A web page can point a name of its own at loopback, and so read answers. No address can."""
    host = header.decode("latin-1").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in hosts
    return True


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Connections inherit it. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(application: Callable, listener: socket.socket) -> None:
    """Until SIGINT or SIGTERM. Requests are not logged: they hold the users' data."""
    settings = uvicorn.Config(
        application,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=GRACE,
    )
    uvicorn.Server(settings).run([listener])
