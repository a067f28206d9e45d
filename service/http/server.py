"""The HTTP server: its routes, and who may use them."""

import asyncio
import json
import resource
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from aiohttp import web
from aiohttp.typedefs import Handler

from sigfleet.common.endpoints import Address
from sigfleet.common.errors import SigfleetError
from sigfleet.pipeline.engines import Engine
from sigfleet.service import metrics
from sigfleet.service.handler import RequestHandler
from sigfleet.service.http import openapi
from sigfleet.service.http.access import Access
from sigfleet.service.http.verify_route import VerifyRoute
from sigfleet.service.refusals import Refusal

_OPEN_TO_ALL = ("/healthz", "/readyz", "/openapi.json")
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
}


class HttpServer:
    """The service's aiohttp application. `troubles` says why the service is not ready."""

    def __init__(
        self,
        handler: RequestHandler,
        engine: Engine,
        access: Access,
        troubles: Callable[[], list[str]],
    ) -> None:
        self._handler, self._engine, self._access = handler, engine, access
        self._timeout, self._troubles = handler.plan.client_seconds, troubles
        application = web.Application(middlewares=[self._send_in_time, self._guard])
        application.add_routes(
            [
                web.post("/v1/verify", VerifyRoute(handler, access).answer),
                web.get("/v1/nodes", self._nodes),
                web.get("/healthz", self._health),
                web.get("/readyz", self._readiness),
                web.get("/metrics", self._metrics),
                web.get("/openapi.json", self._description),
            ]
        )
        self._runner = web.AppRunner(
            application,
            access_log=None,
            keepalive_timeout=self._timeout,
            shutdown_timeout=1,
            # Our handler decompresses. aiohttp would do it even for a request that was refused.
            auto_decompress=False,
        )
        self._listener: asyncio.Server | None = None

    async def start(self) -> str:
        """Starts listening. Returns the URL, with the actual port if port 0 was given."""
        _allow_many_connections()
        await self._runner.setup()
        assert self._runner.server
        address, tls = self._access.address, self._access.tls
        try:
            self._listener = await asyncio.get_running_loop().create_server(
                self._runner.server,
                *address,
                backlog=1024,
                ssl=tls,
                ssl_handshake_timeout=self._timeout if tls else None,
            )
        except OSError as error:
            cause = str(error.strerror or error).rpartition(": ")[2]
            raise SigfleetError(f"cannot listen on {address} (--http): {cause}") from None
        port = self._listener.sockets[0].getsockname()[1]
        return f"{'https' if tls else 'http'}://{Address(address.host, port)}"

    async def close(self) -> None:
        if self._listener:
            self._listener.close()
            await self._runner.cleanup()

    @web.middleware
    async def _send_in_time(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Adds a write timeout. Without it, any client could block by not reading its response."""
        response = await handler(request)
        try:
            async with asyncio.timeout(self._timeout):
                await response.prepare(request)
                await response.write_eof()
        except OSError:
            if request.transport:
                request.transport.abort()
        return response

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        allowed = {}
        try:
            credentials = request.headers.get("Authorization", "")
            if request.path not in _OPEN_TO_ALL and not self._access.admits(credentials):
                raise Refusal("unauthorized", "send the token as: Authorization: Bearer TOKEN")
            return await handler(request)
        except web.HTTPNotFound:
            refusal = Refusal("not_found", "there is no such route; see /openapi.json")
        except web.HTTPMethodNotAllowed as error:
            allowed = {"Allow": error.headers["Allow"]}
            refusal = Refusal("method_not_allowed", f"this route takes {allowed['Allow']}")
        except Refusal as error:
            # Its traceback holds the body, in a cycle that only the collector would free.
            refusal = error.with_traceback(None)
        self._handler.note_refusal("http", refusal, client=request.remote)
        response = web.Response(
            body=refusal.as_line(),
            status=refusal.status,
            headers=_HEADERS.get(refusal.status, allowed),
            content_type="application/json",
        )
        if refusal.code in ("too_slow", "unreadable", "unavailable"):
            response.force_close()
        return response

    async def _nodes(self, _: web.Request) -> web.Response:
        return _as_json({"nodes": [asdict(node) for node in self._engine.nodes()]})

    async def _health(self, _: web.Request) -> web.Response:
        return _as_json({"alive": True})

    async def _readiness(self, _: web.Request) -> web.Response:
        troubles = self._troubles()
        state = {"ready": not troubles, "troubles": troubles}
        return _as_json(state, status=503 if troubles else 200)

    async def _metrics(self, _: web.Request) -> web.Response:
        text = self._handler.metrics.as_text()
        return web.Response(body=text, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _description(self, _: web.Request) -> web.Response:
        return _as_json(openapi.document())


def _as_json(document: object, status: int = 200) -> web.Response:
    """With a newline, or curl's output would run into the prompt."""
    return web.json_response(text=json.dumps(document) + "\n", status=status)


def _allow_many_connections() -> None:
    """Raises the limit on open files: the usual 1,024 is too few for a fleet's gateways."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))
