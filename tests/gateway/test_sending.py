"""`sigfleet gateway --to`: against the real service and broker, and a server that misbehaves."""

import json
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple

import pytest

from sigfleet.gateway.network import ATTACKS, Network
from tests.support.commands import SIGFLEET, Running, gateway, shell, wait_until
from tests.support.records import parse_lines, write_lines
from tests.support.service import Peer, Served, mosquitto, self_signed

UNDER_ATTACK = [
    *("--sensors", 30, "--readings", 600, "--loss", 0.02, "--delay", 20, "--duplicates", 0.05),
    *(f"--attack={kind}=0.1" for kind in ATTACKS),
]
SMALL = ["--sensors", 2, "--readings", 6]


class Files:
    """The files of one run, and the flags that name them."""

    def __init__(self, folder):
        self.truth, self.verdicts = folder / "truth", folder / "verdicts"
        sensors = Network(30, None, 0, {}).sensors
        write_lines(folder / "keys", (sensor.keyring_entry() for sensor in sensors))
        self.of_service = ["--keys", folder / "keys", "--counter-field", "seq"]
        self.of_service += ["--state", folder / "state"]
        self.of_gateway = ["--truth", self.truth, "--verdicts-out", self.verdicts]

    def require_truth(self, ended):
        truth, verdicts = (parse_lines(path.read_bytes()) for path in (self.truth, self.verdicts))
        assert (ended.status, ended.stdout) == (0, b""), ended.stderr
        assert len({each["verdict"] for each in truth}) == 5
        assert [{"id": each.get("id"), "verdict": each["verdict"]} for each in verdicts] == truth
        assert ended.stderr.startswith(f"Sent {len(truth):,} records. Verdicts: ")
        assert ended.stderr.endswith("All match the truth.\n")


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def test_over_https_with_a_token(files, tmp_path):
    certificate, key = self_signed(tmp_path)
    (token := tmp_path / "token").write_text("open sesame\n")
    options = ["--token-file", token, "--tls-cert", certificate, "--tls-key", key]
    with Served(*files.of_service, *options) as service:
        assert "certificate verify failed" in gateway(*SMALL, "--to", service.url).error
        target = ["--to", service.url, "--tls-ca", certificate]
        assert gateway(*SMALL, *target).error.endswith("see --token-file")

        command = [*UNDER_ATTACK, *target, "--token-file", token, "--batch-size", 100]
        files.require_truth(gateway(*command, *files.of_gateway))
        # A second run is no retry of the first, so it must not be given the first's answers.
        again = gateway(*command, "--verdicts-out", "-")
        assert "valid" not in again.column("verdict")
        assert "replayed where it has valid" in again.stderr


def test_over_mqtt_while_the_broker_restarts(files, tmp_path):
    with mosquitto(tmp_path) as broker, Served(*files.of_service, "--mqtt", broker.url):
        pace = ["--to", broker.url, "--rate", 400, "--batch-size", 5]
        with Running([SIGFLEET, "gateway", *UNDER_ATTACK, *pace, *files.of_gateway]) as running:
            wait_until(files.verdicts.exists, "verdicts come")
            broker.restart()
            ended = running.end()
    # A message that the restart made the broker deliver twice may be answered as a replay.
    truth, verdicts = (parse_lines(path.read_bytes()) for path in (files.truth, files.verdicts))
    assert ended.status == 0, ended.stderr
    assert [each.get("id") for each in verdicts] == [each["id"] for each in truth]


def test_an_answer_that_is_cut_to_the_brokers_packet_size_is_put_together(files, tmp_path):
    # Junk is shorter than its verdicts.
    junk = ["--sensors", 1, "--readings", 36, "--attack=flood=1", "--attack=blackhole=1"]
    with (
        mosquitto(tmp_path, "max_packet_size 2000") as broker,
        Served(*files.of_service, "--mqtt", broker.url),
    ):
        ended = gateway(*junk, "--to", broker.url, "--batch-size", 18, "--verdicts-out", "-")
    assert (ended.status, ended.column("index")) == (0, [*range(18)] * 2), ended.stderr
    assert len(ended.stdout) > 2 * 2000


def test_over_mqtts_with_a_password_and_other_topics(files, tmp_path):
    certificate, key = self_signed(tmp_path)
    (password := tmp_path / "password").write_text("open sesame\n")
    assert shell("mosquitto_passwd -c -b users field 'open sesame'", tmp_path).status == 0
    settings = [f"certfile {certificate}", f"keyfile {key}", f"password_file {tmp_path}/users"]
    topics = ["--mqtt-in", "farm/up", "--mqtt-out", "farm/down"]
    with mosquitto(tmp_path, *settings, "allow_anonymous false") as broker:
        address = f"127.0.0.1:{broker.port}"
        assert "is TLS right" in gateway(*SMALL, "--to", f"mqtt://{address}").error
        refusal = gateway(*SMALL, "--to", f"mqtts://field:guess@{address}", "--tls-ca", certificate)
        assert refusal.error == f"{address} refused the connection: Not authorized"

        link = ["--mqtt", f"mqtts://field:open%20sesame@{address}", "--mqtt-ca", certificate]
        with Served(*files.of_service, *link, *topics):
            target = ["--to", f"mqtts://field@{address}", "--token-file", password, *topics]
            options = [*target, "--tls-ca", certificate, "--batch-size", 7, *files.of_gateway]
            files.require_truth(gateway(*UNDER_ATTACK, *options))


def test_a_broker_with_no_service_behind_it(tmp_path):
    with mosquitto(tmp_path, "max_packet_size 2000") as broker:
        command = [*SMALL, "--to", broker.url]
        assert "nobody subscribes to sigfleet/in/" in gateway(*command).error
        with Peer(broker.port, "sigfleet/in/#") as listener:
            assert gateway(*command, "--batch-size", 4).stderr == "Sent 6 records.\n"
            first, second = (lines for _, lines in listener.answers(2))
            assert (len(first), first + second) == (4, gateway(*SMALL).lines)
            unanswered = gateway(*command, "--verdicts-out", "-", "--timeout", 4)
            assert "no verdicts on sigfleet/out/" in unanswered.error
            assert "see --batch-size" in gateway(*command, "--readings", 20).error


class Request(NamedTuple):
    """A request as the scripted server received it."""

    time: float
    path: str
    key: str
    body: bytes


@contextmanager
def scripted(*answers):
    """Gives each answer in turn, and then calls every record valid. None hangs up."""
    script, requests = list(answers), []

    class Handler(BaseHTTPRequestHandler):
        """Follows the script, and then calls every record valid."""

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            key = self.headers["Idempotency-Key"]
            requests.append(Request(time.monotonic(), self.path, key, body))
            valid = 200, {}, b'{"verdict":"valid"}\n' * body.count(b"\n")
            if answer := script.pop(0) if script else valid:
                self.send_response_only(answer[0])
                for header in answer[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer[2])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def test_a_request_is_repeated_under_its_key_and_no_sooner_than_asked():
    past = {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    with scripted((429, {"Retry-After": "1"}, b""), None, (503, past, b"")) as (url, requests):
        ended = gateway(*SMALL, "--to", f"{url}/behind/proxy/", "--batch-size", 3)
    assert ended.stderr == "Sent 6 records. Verdicts: 6 valid. All match the truth.\n"
    *tries, following = requests
    assert (len(tries), len({(each.key, each.body) for each in tries})) == (4, 1)
    assert tries[1].time - tries[0].time >= 1
    assert following.key != tries[0].key
    assert tries[0].body + following.body == gateway(*SMALL).stdout
    assert following.path == "/behind/proxy/v1/verify"


def test_the_rate_is_never_exceeded():
    with scripted() as (url, requests):
        started = time.monotonic()
        assert gateway(*SMALL, "--to", f"{url}/v1/verify", "--rate", 4).status == 0
    assert [each.path for each in requests] == ["/v1/verify"] * 6
    assert all(each.time - started >= n / 4 for n, each in enumerate(requests, 1))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((429, {"Retry-After": "3600"}, b"busy"), "(--timeout 60): 429 busy"),
        ((413, {}, b""), "see --batch-size"),
        ((200, {}, b"<html>\x1b"), "the answer is not verdicts: <html>\\x1b"),
        ((200, {}, json.dumps({"verdict": "valid"}).encode()), "6 records got 1 verdicts"),
    ],
)
def test_an_answer_that_ends_the_run(answer, cause):
    with scripted(answer) as (url, _):
        assert cause in gateway(*SMALL, "--to", url).error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--to http://HERE", "Connection refused"),
        ("--to mqtt://user:secret@HERE", "Connection refused"),
        ("--to ftp://user:secret@HERE", "--to must be"),
        ("--to http://user:secret@HERE", "but --token-file"),
        ("--to http://HERE -o file", "not both"),
        ("--to http://HERE --token-file absent", "cannot read the token file absent"),
        ("--to http://HERE --tls-ca file", "--tls-ca needs"),
        ("--to mqtt://HERE --mqtt-in a/+/b", "without wildcards"),
    ],
)
def test_refusals(options, cause, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        options = options.replace("HERE", f"127.0.0.1:{deaf.getsockname()[1]}")
        script = f"sigfleet gateway --sensors 2 --readings 2 --truth truth {options}"
        error = shell(script, tmp_path).error
    assert cause in error
    assert "secret" not in error
    assert list(tmp_path.iterdir()) == []
