"""Who may reach the HTTP routes: the address, the bearer token and TLS."""

import hashlib
import hmac
import ipaddress
import socket
import ssl
from dataclasses import dataclass

from sigfleet.common.endpoints import Address, load_certificate
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.secret import read_token


def listening_address(text: str) -> Address:
    """HOST:PORT or [IPV6]:PORT. Without a host it is loopback."""
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 1 << 16):
        raise SigfleetError(f"--http {text} is not HOST:PORT, as in 127.0.0.1:8080")
    return Address(host.strip("[]") or "127.0.0.1", int(port))


@dataclass(frozen=True)
class AccessOptions:
    """What the operator asked for."""

    address: Address
    token_path: str | None = None
    needs_no_token: bool = False
    certificate_path: str | None = None
    key_path: str | None = None


class Access:
    def __init__(self, options: AccessOptions) -> None:
        if options.key_path and not options.certificate_path:
            raise SigfleetError("--tls-key needs --tls-cert")
        if not (_is_loopback(options.address) or options.token_path or options.needs_no_token):
            raise SigfleetError(
                f"{options.address} is open to other machines: give --token-file, "
                "or --no-token to let anyone in"
            )
        self._options = options
        self.address = options.address
        self.tls = _server_context() if options.certificate_path else None
        # The token's hash, and empty if there is none.
        self.identity = b""
        self.reload()

    def reload(self) -> None:
        """Read the token and the certificate again. If either is unusable, nothing changes."""
        options = self._options
        identity = _digest(read_token(options.token_path)) if options.token_path else b""
        if self.tls and options.certificate_path:
            # A failure half-way would spoil the context, so a spare one goes first.
            for context in (_server_context(), self.tls):
                load_certificate(context, options.certificate_path, options.key_path)
        self.identity = identity

    def admits(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        offered = _digest(token.strip().encode(errors="surrogateescape"))
        matches = hmac.compare_digest(offered, self.identity)
        return not self.identity or (matches and scheme.lower() == "bearer")


def _is_loopback(address: Address) -> bool:
    with explained(f"listen on {address}"):
        try:
            found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
        except UnicodeError:
            raise OSError("that is no host name") from None
    return all(ipaddress.ip_address(each[4][0]).is_loopback for each in found)


def _server_context() -> ssl.SSLContext:
    return ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)


def _digest(token: bytes) -> bytes:
    """Digests have one length, so comparing them does not give away the token's."""
    return hashlib.sha256(token).digest()
