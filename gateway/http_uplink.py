"""Sends the gateway's records to the service over HTTP."""

import email.utils
import http.client
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

from sigfleet.common.endpoints import Endpoint
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.gateway.answers import Answers, excerpt
from sigfleet.gateway.packets import Packet

_ROUTE = "/v1/verify"
_FIRST_PAUSE, _MAX_PAUSE = 0.05, 2
_RETRYABLE = {
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}
_REMEDIES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "; see --token-file",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "; see --batch-size",
}


class HttpUplink:
    """Posts batches one at a time, so that they arrive in order, and retries until `timeout`."""

    def __init__(self, service: Endpoint, answers: Answers, timeout: float) -> None:
        self._address, self._answers, self._timeout = service.address, answers, timeout
        self._path = quote(service.path, "/%").rstrip("/").removesuffix(_ROUTE) + _ROUTE
        self._headers = {"Content-Type": "application/x-ndjson"}
        if service.secret:
            self._headers["Authorization"] = f"Bearer {service.secret.decode()}"
        self._connection = (
            http.client.HTTPSConnection(*self._address, timeout=timeout, context=service.tls)
            if service.tls
            else http.client.HTTPConnection(*self._address, timeout=timeout)
        )
        # Connect now, so that a wrong address fails at once. Only later failures are retried.
        with explained(f"connect to {self._address}"):
            self._connection.connect()

    def send(self, packets: Sequence[Packet], lines: bytes) -> None:
        # Not from the seed: the same records sent by a second run are replays, not retries.
        headers = {**self._headers, "Idempotency-Key": str(uuid.uuid4())}
        deadline, pause = time.monotonic() + self._timeout, _FIRST_PAUSE
        while True:
            try:
                response, answer = self._post(lines, headers)
            except (OSError, http.client.HTTPException) as error:
                self._connection.close()  # The next request opens it again.
                cause, wait = str(error), pause
            else:
                if response.status == HTTPStatus.OK:
                    return self._answers.add(packets, answer)
                cause = f"{response.status} {excerpt(answer) or response.reason}"
                if response.status not in _RETRYABLE:
                    remedy = _REMEDIES.get(response.status, "")
                    raise SigfleetError(f"{self._address} refused the records: {cause}{remedy}")
                wait = max(pause, _seconds_until(response.getheader("Retry-After", "")))
            if time.monotonic() + wait > deadline:
                raise SigfleetError(
                    f"gave up on {self._address} (--timeout {self._timeout:g}): {cause}"
                )
            time.sleep(wait)
            pause = min(2 * pause, _MAX_PAUSE)

    def finish(self) -> None:
        """Every request has had its answer."""

    def close(self) -> None:
        self._connection.close()

    def _post(self, body: bytes, headers: dict[str, str]) -> tuple[http.client.HTTPResponse, bytes]:
        # A server may refuse a request, and hang up, before it has read the body.
        with suppress(BrokenPipeError, ConnectionResetError):
            self._connection.request("POST", self._path, body, headers)
        response = self._connection.getresponse()
        return response, response.read()


def _seconds_until(retry_after: str) -> float:
    """The header holds a number of seconds or a date."""
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
