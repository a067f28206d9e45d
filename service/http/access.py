"""Who may reach the HTTP routes: the address, the bearer token and TLS."""

import hashlib
import hmac
import ipaddress
import socket
import ssl

from sigfleet.common.endpoints import Address, load_certificate
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.secret import read_token


def listening_address(text: str) -> Address:
    """HOST:PORT or [IPV6]:PORT. Without a host it is loopback."""
    host, _, port = text.rpartition(":")
    is_port = port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 1 << 16
    if "/" in host or not is_port:
        raise SigfleetError(f"--http {text} is not HOST:PORT, as in 127.0.0.1:8080")
    return Address(host.strip("[]") or "127.0.0.1", int(port))


class Access:
    """The address that the service listens on, with its bearer token and TLS certificate."""

    def __init__(
        self,
        address: Address,
        token_path: str | None = None,
        needs_no_token: bool = False,
        certificate_path: str | None = None,
        key_path: str | None = None,
    ) -> None:
        if key_path and not certificate_path:
            raise SigfleetError("--tls-key needs --tls-cert")
        if not (_is_loopback(address) or token_path or needs_no_token):
            raise SigfleetError(
                f"{address} is open to other machines: give --token-file, "
                "or --no-token to let anyone in"
            )
        self.address, self._token_path = address, token_path
        self._certificate_path, self._key_path = certificate_path, key_path
        self.tls = _server_context() if certificate_path else None
        # The token's hash, or empty if there is no token.
        self.identity = b""
        self.reload()

    def reload(self) -> None:
        """Read the token and the certificate again. If either is unusable, nothing changes."""
        identity = _digest(read_token(self._token_path)) if self._token_path else b""
        if self.tls and self._certificate_path:
            # A failure half-way would spoil the live context, so try a spare one first.
            for context in (_server_context(), self.tls):
                load_certificate(context, self._certificate_path, self._key_path)
        self.identity = identity

    def admits(self, authorization: bytes) -> bool:
        if not self.identity:
            return True
        scheme, _, token = authorization.partition(b" ")
        matches = hmac.compare_digest(_digest(token.strip()), self.identity)
        return matches and scheme.lower() == b"bearer"


def _is_loopback(address: Address) -> bool:
    with explained(f"listen on {address}"):
        try:
            found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
        except UnicodeError:
            raise OSError("that is not a host name") from None
    return all(ipaddress.ip_address(each[4][0]).is_loopback for each in found)


def _server_context() -> ssl.SSLContext:
    return ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)


def _digest(token: bytes) -> bytes:
    """Digests all have one length, so comparing them does not leak the token's length."""
    return hashlib.sha256(token).digest()
