"""Tokens, TLS, and what `serve` refuses to start with."""

import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.service.http.access import Access, listening_address
from sigfleet.service.mqtt.broker import broker_at
from tests.support.commands import SIGFLEET, run, wait_until
from tests.support.records import Device, line
from tests.support.service import Served, self_signed

READING = line(Device("meter").named('{"seq":1}'))


@pytest.mark.parametrize("has_tls", [False, True])
def test_large_bodies_that_arrive_together_are_not_mixed(has_tls, keys, tmp_path):
    certificate, key = self_signed(tmp_path)
    options = ["--tls-cert", certificate, "--tls-key", key] * has_tls
    ids = [[f"{client}-{number}-{client * 500}" for number in range(3000)] for client in "abcd"]
    bodies = [b"".join(line({"id": id}) for id in each) for each in ids]
    with Served("--keys", keys, *options) as service, ThreadPoolExecutor(4) as clients:
        service.tls = ssl.create_default_context(cafile=certificate) if has_tls else None
        assert [each.column("id") for each in clients.map(service.post, bodies)] == ids


def test_a_token_and_tls_and_their_renewal(keys, protection, tmp_path):
    token = tmp_path / "token"
    token.write_text("first-secret\r\n")
    certificate, key = self_signed(tmp_path)
    options = ["--token-file", token, "--tls-cert", certificate, "--tls-key", key]
    with Served("--keys", keys, *options, *protection) as service:
        service.tls = ssl.create_default_context(cafile=certificate)
        for wrong in ["", "Bearer", "Bearer first-secre", "Basic first-secret", "Bearer é"]:
            refused = service.post(READING, {"Authorization": wrong})
            assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
        paths = ["/v1/nodes", "/metrics", "/healthz", "/readyz", "/openapi.json"]
        assert [service.get(path).status for path in paths] == [401, 401, 200, 200, 200]

        service.headers = {"Authorization": "Bearer first-secret"}
        assert service.post(READING, {"Idempotency-Key": "k"}).column("verdict") == ["valid"]

        token.write_text("second-secret")
        for new, old in zip(self_signed(tmp_path, "renewed"), (certificate, key), strict=True):
            new.replace(old)
        service.process.send_signal(signal.SIGHUP)
        service.wait_for("keyring_reloaded")
        service.tls = ssl.create_default_context(cafile=certificate)
        assert service.post(READING).status == 401
        service.headers = {"Authorization": "bearer second-secret"}
        # The first token's answer is not this token's.
        assert service.post(READING, {"Idempotency-Key": "k"}).column("verdict") == ["replayed"]

        key.write_text("half a key")
        service.process.send_signal(signal.SIGHUP)
        wait_until(lambda: service.events("access_refused"), "the key is refused")
        assert service.post(READING).status == 200
        assert "secret" not in service.log


def test_only_loopback_is_open_without_a_token():
    for open_to_all in ("0.0.0.0:80", "[::]:80"):
        with pytest.raises(SigfleetError, match="--token-file"):
            Access(listening_address(open_to_all))
        assert Access(listening_address(open_to_all), needs_no_token=True).admits(b"")
    for local in ("80", ":80", "localhost:80", "127.0.0.2:80"):
        assert Access(listening_address(local)).admits(b"")


@pytest.mark.parametrize("text", ["", " \n", "one\ntwo\n", "sécret"])
def test_an_unusable_token_is_refused(text, tmp_path):
    (tmp_path / "token").write_text(text)
    with pytest.raises(SigfleetError, match="token"):
        Access(listening_address("80"), token_path=str(tmp_path / "token"))


@pytest.mark.parametrize(
    "url", ["host", "http://host", "mqtt://", "mqtt://u:secret@host:x", "mqtt://host/topic"]
)
def test_a_bad_broker_url_is_refused_without_repeating_it(url):
    with pytest.raises(SigfleetError, match="--mqtt must be") as refusal:
        broker_at(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--keys", "absent"], "cannot read the keyring absent"),
        (["--http", "127.0.0.1:BUSY"], "address already in use"),
        (["--http", "nonsense"], "HOST:PORT"),
        (["--http", "http://127.0.0.1:0"], "HOST:PORT"),
        (["--format", "auto"], "--format"),
        (["--counter-field", "seq"], "--state"),
        (["--tls-cert", "keys.jsonl"], "not a certificate"),
        (["--mqtt-in", "a"], "--mqtt-in needs --mqtt"),
    ],
)
def test_a_start_that_cannot_work_ends_with_one_line(options, cause, keys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        options = [each.replace("BUSY", str(busy.getsockname()[1])) for each in options]
        command = [SIGFLEET, "serve", "--keys", keys, "--http", "127.0.0.1:0", *options]
        assert cause in run(*command, cwd=tmp_path, timeout=60).error
