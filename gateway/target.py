"""Parses the gateway's `--to` URL."""

import ssl
from dataclasses import dataclass, field
from typing import Self

from sigfleet.common.endpoints import Address, Url, client_tls
from sigfleet.common.errors import SigfleetError
from sigfleet.common.secret import read_secret, read_token


@dataclass(frozen=True)
class Target:
    """The service or broker that records are sent to, with its credentials."""

    is_broker: bool
    address: Address
    path: str
    user: str | None
    # A bearer token, or a broker's password.
    secret: bytes | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def at(cls, text: str, secret_path: str | None, authority_path: str | None) -> Self:
        if (url := Url.parse(text)) is None:
            raise SigfleetError(
                "--to must be http(s)://HOST[:PORT] or mqtt(s)://[USER@]HOST[:PORT]"
            )
        if url.is_broker:
            secret = read_secret(secret_path, "password") if secret_path else url.password
            if url.path.strip("/"):
                raise SigfleetError("topics go in --mqtt-in and --mqtt-out, not in the URL")
            if secret and not url.user:
                raise SigfleetError("a password needs a user, as in --to mqtt://USER@HOST")
        else:
            secret = read_token(secret_path) if secret_path else None
            if url.user or url.password:
                raise SigfleetError("the service takes no user or password, but --token-file")
        if authority_path and not url.has_tls:
            raise SigfleetError("--tls-ca needs an https:// or mqtts:// URL")
        tls = client_tls(authority_path) if url.has_tls else None
        return cls(url.is_broker, url.address, url.path, url.user, secret, tls)

    def __str__(self) -> str:
        return str(self.address)
