"""Network addresses, URLs and TLS settings, for the service and the gateway."""

import ssl
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, Self
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from sigfleet.common.errors import explained

_PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883}


class Address(NamedTuple):
    """A host and a TCP port."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Endpoint:
    """An HTTP service or an MQTT broker, with the credentials and TLS settings to connect to it."""

    is_broker: bool
    has_tls: bool
    address: Address
    path: str
    user: str | None
    # A broker's password, or a service's bearer token.
    secret: bytes | None = field(repr=False)
    # `parse` leaves it unset, since it depends on options beside the URL.
    tls: ssl.SSLContext | None = None

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None unless it is a valid URL. Never quote `text` in an error: it may hold a password."""
        try:
            parts = urlsplit(text)
            usual_port = _PORTS[parts.scheme]
            host, port = parts.hostname or "", parts.port or usual_port
            if not host.encode("idna") or " " in host or parts.query or parts.fragment:
                return None
        except (ValueError, KeyError):
            return None
        return cls(
            is_broker=parts.scheme.startswith("mqtt"),
            has_tls=parts.scheme.endswith("s"),
            address=Address(host, port),
            path=parts.path,
            user=unquote(parts.username) if parts.username else None,
            secret=unquote_to_bytes(parts.password) if parts.password else None,
        )

    def __str__(self) -> str:
        return f"{'mqtt' if self.is_broker else 'http'}{'s' * self.has_tls}://{self.address}"


def client_tls(authority_path: str | None) -> ssl.SSLContext:
    """A context that trusts the authorities in that file, or without one the system's."""
    with explained(f"read the certificates in {authority_path}"):
        return ssl.create_default_context(cafile=authority_path)


def load_certificate(context: ssl.SSLContext, path: str, key_path: str | None) -> None:
    def refuse_to_prompt() -> NoReturn:
        raise OSError("the key is encrypted")

    with explained(f"use the certificate {path} with the key in {key_path or path}"):
        try:
            context.load_cert_chain(path, key_path, refuse_to_prompt)
        except ssl.SSLError:
            raise OSError("they are not a certificate and its private key, in PEM") from None
