"""Where `--to` sends records, and with what credentials."""

import ssl
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.secret import read_secret, read_token

_PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Target:
    is_broker: bool
    host: str
    port: int
    path: str
    user: str | None
    # A bearer token, or a broker's password.
    secret: bytes | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def at(cls, url: str, secret_path: str | None, authority_path: str | None) -> Self:
        try:
            parts = urlsplit(url)
            default_port = _PORTS[parts.scheme]
            host, port = parts.hostname or "", parts.port or default_port
            if not host.encode("idna") or " " in host or parts.query or parts.fragment:
                raise ValueError
        except (ValueError, KeyError):
            # The URL is not repeated: it may hold a password.
            raise SigfleetError(
                "--to must be http(s)://HOST[:PORT] or mqtt(s)://[USER@]HOST[:PORT]"
            ) from None
        is_broker, has_tls = parts.scheme.startswith("mqtt"), parts.scheme.endswith("s")
        secret = unquote_to_bytes(parts.password) if parts.password else None
        if secret_path:
            secret = read_secret(secret_path, "password") if is_broker else read_token(secret_path)

        if is_broker and parts.path.strip("/"):
            raise SigfleetError("topics go in --mqtt-in and --mqtt-out, not in the URL")
        if is_broker and secret and not parts.username:
            raise SigfleetError("a password needs a user, as in --to mqtt://USER@HOST")
        if not is_broker and "@" in parts.netloc:
            raise SigfleetError("the service takes no user or password, but --token-file")
        if authority_path and not has_tls:
            raise SigfleetError("--tls-ca needs an https:// or mqtts:// URL")
        with explained(f"read the certificates in {authority_path}"):
            tls = ssl.create_default_context(cafile=authority_path) if has_tls else None
        user = unquote(parts.username) if parts.username else None
        return cls(is_broker, host, port, parts.path, user, secret, tls)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
