"""Where the MQTT broker is, and how to sign in to it."""

import ssl
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.secret import read_secret
from sigfleet.service.access import Address, load_certificate

_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    address: Address
    user: str | None = None
    password: bytes | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    @classmethod
    def at(
        cls,
        url: str,
        password_path: str | None = None,
        authority_path: str | None = None,
        certificate_path: str | None = None,
        key_path: str | None = None,
    ) -> Self:
        try:
            parts = urlsplit(url)
            address = Address(parts.hostname or "", parts.port or _PORTS[parts.scheme])
            is_plain = parts.path in ("", "/") and not (parts.query or parts.fragment)
            if not (parts.scheme in _PORTS and address.host.encode("idna") and is_plain):
                raise ValueError
        except (ValueError, KeyError):
            # The URL is not repeated: it may hold a password.
            raise SigfleetError(
                "--mqtt must be mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS; "
                "topics go in --mqtt-in and --mqtt-out"
            ) from None

        password = unquote_to_bytes(parts.password) if parts.password else None
        if password_path:
            password = read_secret(password_path, "password")
        if password and not parts.username:
            raise SigfleetError("a password needs a user, as in --mqtt mqtt://USER@HOST")
        if parts.scheme == "mqtt" and (authority_path or certificate_path or key_path):
            raise SigfleetError("--mqtt-ca, --mqtt-cert and --mqtt-key need an mqtts:// URL")
        tls = _tls(authority_path, certificate_path, key_path) if parts.scheme == "mqtts" else None
        return cls(address, unquote(parts.username) if parts.username else None, password, tls)

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.address}"


def _tls(authority: str | None, certificate: str | None, key: str | None) -> ssl.SSLContext:
    with explained(f"read the certificates in {authority}"):
        context = ssl.create_default_context(cafile=authority)
    if certificate:
        load_certificate(context, certificate, key)
    elif key:
        raise SigfleetError("--mqtt-key needs --mqtt-cert")
    return context
