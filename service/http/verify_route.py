"""`POST /v1/verify`"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial

from sigfleet._kernel import VerdictColumns
from sigfleet.common.batches import Bytes
from sigfleet.common.errors import SigfleetError
from sigfleet.pipeline.replay import answers
from sigfleet.service import log
from sigfleet.service.backlog import Hold
from sigfleet.service.bodies import Body, Framed
from sigfleet.service.handler import RequestHandler, run_by_size
from sigfleet.service.http.access import Access
from sigfleet.service.http.connection import Connection
from sigfleet.service.http.parsing import Request
from sigfleet.service.http.request_options import (
    Query,
    idempotency_key,
    read_query,
    require_known_encoding,
)
from sigfleet.service.http.response import Response
from sigfleet.service.refusals import Refusal, stopping
from sigfleet.service.selecting import select_records


class VerifyRoute:
    """Answers a request with its verdicts, or a retry with the answer that was kept for it."""

    def __init__(self, handler: RequestHandler, access: Access) -> None:
        self._handler, self._access = handler, access
        self._has_counters = handler.plan.settings.counter_field is not None
        # For each idempotency key in use, an event that is set when its request has ended.
        self._attempts: dict[bytes, asyncio.Event] = {}

    async def answer(self, connection: Connection, request: Request) -> None:
        if self._handler.is_stopping:
            raise stopping()
        query, key = read_query(request.query, self._handler.plan.format), idempotency_key(request)
        with closing(Hold(self._handler.backlog)) as hold:
            body = await self._receive(connection, request, hold)
            if key is None:
                await self._verify(connection, query, body, hold, None)
                return
            identity = await run_by_size(len(body), partial(self._identity, key, query, body))
            async with self._locked(identity.key):
                if (kept := await asyncio.to_thread(self._kept_answer, identity)) is None:
                    await self._verify(connection, query, body, hold, identity)
                else:
                    hold.reserve(len(kept))
                    headers = ("Idempotent-Replayed: true",)
                    await connection.send(Response(kept, query.media_type, headers=headers))
                    self._handler.metrics.count_request("http", "repeated")

    async def _receive(self, connection: Connection, request: Request, hold: Hold) -> Body:
        """Whatever the header alone refuses is refused before `100 Continue` invites the body."""

        def take(size: int) -> None:
            self._handler.require_within_limit(size)
            hold.reserve(size)

        if not request.is_complete:
            require_known_encoding(request)
            self._handler.require_within_limit(request.content_length)
            # Reserve capacity only as bytes arrive, so that announcing a large body blocks nobody.
            hold.require_capacity(request.content_length)
        body = await connection.receive(take)
        require_known_encoding(request, body)
        return body

    async def _verify(
        self,
        connection: Connection,
        query: Query,
        body: Body,
        hold: Hold,
        identity: answers.RequestIdentity | None,
    ) -> None:
        handler, arrival = self._handler, time.monotonic()
        framed = await handler.frame(body, query.format)
        hold.reserve(framed.size)
        delivery = await handler.batcher.verify(framed.batches)
        with await handler.screen(delivery, framed.size) as screening:
            verdicts = screening.verdicts.result()
            answer = await run_by_size(framed.size, partial(_render, query, framed, verdicts))
            hold.grow_to(len(answer))
            if await connection.send(
                Response(answer, query.media_type), awaits_ack=self._has_counters
            ):
                screening.commit(identity and (identity, bytes(answer)))
                handler.metrics.count_answers("http", 1, arrival, verdicts.reasons)
            else:
                handler.metrics.count_request("http", "undelivered")
                detail = "the client left or stalled; its records may be sent again"
                log.sparingly("http_undelivered", "client_gone", detail=detail)

    def _identity(self, key: bytes, query: Query, body: Body) -> answers.RequestIdentity:
        """The same body with another query is another request, since its answer differs."""
        identity = answers.RequestIdentity.of(self._access.identity, key, body)
        if query == read_query(None, self._handler.plan.format):
            return identity
        return identity._replace(body_hash=identity.body_hash + "&".join(query).encode())

    def _kept_answer(self, identity: answers.RequestIdentity) -> bytes | None:
        try:
            return self._handler.guard.answer(identity)
        except answers.KeyReusedError as error:
            raise Refusal("idempotency_key_reused", f"{error} or query") from None
        except SigfleetError as error:
            raise Refusal("unavailable", str(error)) from None

    @asynccontextmanager
    async def _locked(self, key: bytes) -> AsyncIterator[None]:
        """Locks an idempotency key, so that a retry waits for its first attempt to end."""
        while key in self._attempts:
            await self._attempts[key].wait()
        self._attempts[key] = asyncio.Event()
        try:
            yield
        finally:
            self._attempts.pop(key).set()


def _render(query: Query, framed: Framed, verdicts: VerdictColumns) -> Bytes:
    if query.output == "valid":
        return select_records(framed.batches, verdicts.reasons, valid=True)
    return verdicts.to_json_lines()
