"""Parses the `--mqtt` URL and the options that go with it."""

import ssl
from dataclasses import dataclass, field
from typing import Self

from sigfleet.common.endpoints import Address, Url, client_tls, load_certificate
from sigfleet.common.errors import SigfleetError
from sigfleet.common.secret import read_secret


@dataclass(frozen=True)
class Broker:
    """An MQTT broker's address, with the credentials and TLS settings to connect to it."""

    address: Address
    user: str | None = None
    password: bytes | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    @classmethod
    def at(
        cls,
        text: str,
        password_path: str | None = None,
        authority_path: str | None = None,
        certificate_path: str | None = None,
        key_path: str | None = None,
    ) -> Self:
        url = Url.parse(text)
        if not (url and url.is_broker and url.path in ("", "/")):
            raise SigfleetError(
                "--mqtt must be mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS; "
                "topics go in --mqtt-in and --mqtt-out"
            )
        password = read_secret(password_path, "password") if password_path else url.password
        if password and not url.user:
            raise SigfleetError("a password needs a user, as in --mqtt mqtt://USER@HOST")
        if not url.has_tls and (authority_path or certificate_path or key_path):
            raise SigfleetError("--mqtt-ca, --mqtt-cert and --mqtt-key need an mqtts:// URL")
        tls = _tls(authority_path, certificate_path, key_path) if url.has_tls else None
        return cls(url.address, url.user, password, tls)

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.address}"


def _tls(authority: str | None, certificate: str | None, key: str | None) -> ssl.SSLContext:
    context = client_tls(authority)
    if certificate:
        load_certificate(context, certificate, key)
    elif key:
        raise SigfleetError("--mqtt-key needs --mqtt-cert")
    return context
