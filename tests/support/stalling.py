"""An HTTP client that holds its verdicts up for as long as a test likes."""

import socket
from contextlib import closing
from http.client import HTTPConnection

from tests.support.commands import wait_until
from tests.support.service import Served

# A verdict with this id fits the sender's buffers, but not the client's.
LONG_ID = "x" * 10_000


def post_without_reading(service: Served, body: bytes) -> closing[HTTPConnection]:
    """With `LONG_ID` in the body, the answer is written but not received."""
    verified = service.metric("node_records_total")
    connection = service.connect()
    connection.sock = socket.socket()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    connection.sock.connect((connection.host, connection.port))
    connection.request("POST", "/v1/verify", body)
    wait_until(lambda: service.metric("node_records_total") > verified, "it is verified")
    return closing(connection)
