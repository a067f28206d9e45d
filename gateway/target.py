"""Parses the gateway's `--to` URL."""

from dataclasses import replace

from sigfleet.common.endpoints import Endpoint, client_tls
from sigfleet.common.errors import SigfleetError
from sigfleet.common.secret import read_secret, read_token


def target_at(text: str, secret_path: str | None, authority_path: str | None) -> Endpoint:
    if (url := Endpoint.parse(text)) is None:
        raise SigfleetError("--to must be http(s)://HOST[:PORT] or mqtt(s)://[USER@]HOST[:PORT]")
    if url.is_broker:
        secret = read_secret(secret_path, "password") if secret_path else url.secret
        if url.path.strip("/"):
            raise SigfleetError("topics go in --mqtt-in and --mqtt-out, not in the URL")
        if secret and not url.user:
            raise SigfleetError("a password needs a user, as in --to mqtt://USER@HOST")
    else:
        secret = read_token(secret_path) if secret_path else None
        if url.user or url.secret:
            raise SigfleetError("the service takes no user or password, but --token-file")
    if authority_path and not url.has_tls:
        raise SigfleetError("--tls-ca needs an https:// or mqtts:// URL")
    return replace(url, secret=secret, tls=client_tls(authority_path) if url.has_tls else None)
