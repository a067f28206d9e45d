"""MQTT, against a real Mosquitto."""

import base64
import json
import signal
import subprocess
from contextlib import ExitStack

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.commands import Recording
from sigfleet.experiments.serving.endurance import ATTACKS
from sigfleet.experiments.serving.losses import Trials
from sigfleet.gateway.network import Network
from sigfleet.service.mqtt.paho_patches import patch_paho
from tests.support.commands import SIGFLEET, run, wait_until
from tests.support.records import MEBIBYTE, Device, line, lines
from tests.support.service import Peer, Served, mosquitto, require_mosquitto, self_signed
from tests.support.stalling import LONG_ID, post_without_reading

METER = Device("meter")


def reading(counter, **changes):
    return line(METER.named(f'{{"seq":{counter}}}', **changes))


def outcomes(peer, count):
    return [
        (topic, [each.get("verdict") or each["error"] for each in answer])
        for topic, answer in peer.answers(count)
    ]


def test_each_message_is_answered_in_order_on_its_own_topic(keys, protection, tmp_path):
    longest = "sigfleet/in/".ljust(65535, "x")
    with (
        mosquitto(tmp_path) as broker,
        Served("--keys", keys, "--mqtt", broker.url, "--max-request", 1, *protection) as service,
        Peer(broker.port) as peer,
    ):
        assert service.post(reading(9)).column("verdict") == ["valid"]
        peer.send("sigfleet/in/a/é b", reading(1) + b"junk\n" + reading(1).rstrip())
        peer.send("sigfleet/in", reading(9))
        peer.send("sigfleet/in/empty", b"")
        peer.send("sigfleet/in/big", b"x" * (MEBIBYTE + 1))
        peer.send(longest, reading(2))
        peer.send("sigfleet/in/quick", reading(3), qos=0)
        assert outcomes(peer, 6) == [
            ("sigfleet/out/a/é b", ["valid", "malformed", "replayed"]),
            ("sigfleet/out", ["replayed"]),
            ("sigfleet/out/empty", ["no_records"]),
            ("sigfleet/out/big", ["too_large"]),
            ("sigfleet/out", ["valid"]),
            ("sigfleet/out/quick", ["valid"]),
        ]
        assert service.stop() == 0

        # What comes meanwhile waits for the next run, and nothing is answered twice.
        peer.send("sigfleet/in/later", reading(3) + reading(4))
        with Served("--keys", keys, "--mqtt", broker.url, *protection):
            assert outcomes(peer, 7)[6:] == [("sigfleet/out/later", ["replayed", "valid"])]


def test_a_lorawan_uplink(keys, tmp_path):
    record = METER.named()
    payload = base64.b64encode(record["message"].encode()).decode()
    uplink = {"ids": {"device": "meter"}, "up": {"payload": payload, "sig": record["signature"]}}
    fields = ["key_id=ids.device", "message_b64=up.payload", "signature=up.sig"]
    options = ["--mqtt-in", "v3/app/devices/+/up", "--mqtt-out", "checked"]
    options += [f"--field={field}" for field in fields]
    with (
        mosquitto(tmp_path) as broker,
        Served("--keys", keys, "--mqtt", broker.url, *options),
        Peer(broker.port, "checked/#") as peer,
    ):
        peer.send("v3/app/devices/meter/up", line(uplink), qos=0)
        assert outcomes(peer, 1) == [("checked/meter/up", ["valid"])]


def test_a_property_that_paho_cannot_read_stops_nothing(keys, tmp_path):
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("site", "\ufeffnorth")
    with (
        mosquitto(tmp_path) as broker,
        Served("--keys", keys, "--mqtt", broker.url),
        Peer(broker.port) as peer,
    ):
        sender = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        sender.connect("127.0.0.1", broker.port)
        sender.publish("sigfleet/in/\ufeff", reading(1), qos=1, properties=properties)
        assert outcomes(peer, 1) == [("sigfleet/out/\ufeff", ["valid"])]
        sender.disconnect()


def test_another_version_of_paho_is_refused(monkeypatch):
    monkeypatch.setattr("paho.mqtt.__version__", "2.10.0")
    with pytest.raises(SigfleetError, match=r"needs paho-mqtt .* not 2\.10\.0"):
        patch_paho()


def test_overload_sheds_only_qos_0_and_counts_it(keys, protection, tmp_path):
    options = ["--max-queue", 1, "--client-timeout", 600, *protection]
    with (
        mosquitto(tmp_path) as broker,
        Served("--keys", keys, "--mqtt", broker.url, *options) as service,
        Peer(broker.port) as peer,
    ):
        # The first message is a copy of this reading, so it waits, and all the others behind it.
        with post_without_reading(service, reading(0, id=LONG_ID)):
            for counter, qos in enumerate([0] * 10 + [1] * 30):
                peer.send(f"sigfleet/in/{qos}", reading(counter, pad="x" * (MEBIBYTE // 8)), qos)
            wait_until(lambda: service.metric("node_records_total") == 1 + 5, "reading has paused")
            assert service.metric("queue_bytes") < MEBIBYTE
        expected = [("sigfleet/out/0", ["valid"])] * 4 + [("sigfleet/out/1", ["valid"])] * 30
        assert outcomes(peer, 34) == expected
        assert service.metric("mqtt_shed_messages_total") == 6


def test_verdicts_are_cut_to_the_brokers_packet_size(keys, tmp_path):
    with (
        mosquitto(tmp_path, "max_packet_size 2000", "max_inflight_messages 2") as broker,
        Served("--keys", keys, "--mqtt", broker.url),
        Peer(broker.port) as peer,
    ):
        peer.send("sigfleet/in/a", lines(["junk"] * 300))
        wait_until(lambda: any(b'"index":299' in each for _, each in peer.received[:]), "the end")
        assert [each["index"] for _, part in peer.answers(2) for each in part] == list(range(300))


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_no_message_is_too_large_to_answer(limit, keys, tmp_path):
    with (
        mosquitto(tmp_path, f"{limit} 2000") as broker,
        Served("--keys", keys, "--mqtt", broker.url) as service,
        Peer(broker.port) as peer,
    ):
        peer.send("sigfleet/in/many", lines(["junk"] * 100))
        peer.send("sigfleet/in/long", line({"id": "x" * 1950}))
        peer.send("sigfleet/in/".ljust(1980, "x"), b"junk")
        wait_until(lambda: service.metric("requests_total", outcome="answered") == 3, "all are")
        peer.send("sigfleet/in/last", reading(1))
        wait_until(lambda: "sigfleet/out/last" in dict(peer.received[:]), "the last is answered")
        found = [(t, json.loads(each)) for t, part in peer.received for each in part.splitlines()]
        assert len(found) == 103
        assert sorted(v["index"] for t, v in found if t.endswith("many")) == list(range(100))
        (long,) = [verdict for topic, verdict in found if topic.endswith("long")]
        assert (long["index"], long["verdict"], "id" in long) == (0, "malformed", False)


def test_a_copy_is_valid_if_the_broker_refused_the_originals_verdict(keys, protection, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("topic sigfleet/in/#\ntopic sigfleet/out/open\ntopic read sigfleet/out/#\n")
    with mosquitto(tmp_path, f"acl_file {rules}") as broker, Peer(broker.port) as peer:
        options = ["--keys", keys, "--mqtt", broker.url, *protection]
        with Served(*options):
            pass  # It leaves a session, in which the next three wait and so come together.
        for topic in ("closed", "open", "open"):
            peer.send(f"sigfleet/in/{topic}", reading(1))
        with Served(*options):
            assert [verdicts for _, verdicts in outcomes(peer, 2)] == [["valid"], ["replayed"]]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_verdict_that_the_broker_refuses_is_not_lost(is_killed, keys, protection, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("topic sigfleet/in/#\ntopic sigfleet/out/open\ntopic read sigfleet/out/#\n")
    with (
        mosquitto(tmp_path, f"acl_file {rules}") as broker,
        Served("--keys", keys, "--mqtt", broker.url, *protection) as service,
        Peer(broker.port) as peer,
        ExitStack() as later,
    ):
        peer.send("sigfleet/in/closed", reading(1))
        peer.send("sigfleet/in/open", reading(2))
        assert outcomes(peer, 1) == [("sigfleet/out/open", ["valid"])]
        assert service.wait_for("mqtt_undelivered")["detail"] == "Not authorized"
        assert service.post(reading(2)).column("verdict") == ["replayed"]
        if is_killed:
            service.kill()
        rules.write_text("topic sigfleet/#\n")
        broker.process.send_signal(signal.SIGHUP)
        if is_killed:
            service = later.enter_context(Served("--keys", keys, "--mqtt", broker.url, *protection))
        assert outcomes(peer, 2)[1] == ("sigfleet/out/closed", ["valid"])
        assert service.post(reading(1)).column("verdict") == ["replayed"]


def test_readiness_follows_the_broker(keys, tmp_path):
    with mosquitto(tmp_path, "persistence false") as broker:
        broker.stop()
        with Served("--keys", keys, "--mqtt", broker.url, awaited="mqtt_disconnected") as service:
            assert service.get("/readyz").lines == [{"ready": False, "troubles": ["no_broker"]}]
            assert service.post(reading(1)).status == 200
            broker.start()
            service.wait_for("ready")
            broker.restart()
            service.wait_for("mqtt_session_lost")
            wait_until(lambda: service.get("/readyz").status == 200, "it is ready again")


def test_credentials_and_tls(keys, tmp_path):
    require_mosquitto()
    certificate, key = self_signed(tmp_path)
    users, password = tmp_path / "users", tmp_path / "password"
    subprocess.run(["mosquitto_passwd", "-b", "-c", users, "me@site", "p:ss word"], check=True)
    password.write_text("p:ss word\n")
    settings = [f"certfile {certificate}", f"keyfile {key}", f"cafile {certificate}"]
    settings += ["require_certificate true", "allow_anonymous false", f"password_file {users}"]

    def sign_in(client):
        client.tls_set(certificate, certificate, key)
        client.username_pw_set("me@site", "p:ss word")

    with mosquitto(tmp_path, *settings) as broker:
        url = f"mqtts://me%40site:wrong-secret@127.0.0.1:{broker.port}"
        options = ["--keys", keys, "--mqtt", url, "--mqtt-cert", certificate, "--mqtt-key", key]
        for more, cause in [([], "not trusted"), (["--mqtt-ca", certificate], "Not authorized")]:
            ended = run(SIGFLEET, "serve", *options, *more, timeout=60)
            assert (ended.status, cause in ended.stderr.splitlines()[-1]) == (2, True)
            assert "secret" not in ended.stderr
        with (
            Served(*options, *more, "--mqtt-password-file", password),
            Peer(broker.port, prepare=sign_in) as peer,
        ):
            for counter in range(100):
                peer.send("sigfleet/in/a", reading(counter))
            assert outcomes(peer, 100) == [("sigfleet/out/a", ["valid"])] * 100


@pytest.mark.parametrize(
    ("trial", "options"),
    [("over_mqtt_with_faults", []), ("over_http_with_a_kill", []), ("over_mqtt", ["-n", 3])],
)
def test_no_verdict_is_wrong_or_lost(trial, options, tmp_path):
    require_mosquitto()
    recording = Recording.of(Network(20, "P-256", 1, ATTACKS), 1500, tmp_path)
    assert getattr(Trials(recording, options), trial)(tmp_path)
