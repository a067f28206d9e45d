"""The connection to the broker: subscriptions, reconnecting, credentials and TLS."""

import subprocess

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.support.commands import SIGFLEET, run, wait_until
from tests.support.mqtt import VERSIONS, outcomes, reading
from tests.support.service import (
    Peer,
    Served,
    mosquitto,
    require_mosquitto,
    self_signed,
)


def test_an_earlier_subscription_is_ended(broker, serve, protection):
    with Peer(broker.port) as peer:
        with serve("--mqtt-in", "site/#", *protection):
            pass
        peer.send("site/a/waiting", reading(1))
        with serve("--mqtt-in", "site/a/#", *protection) as service:
            assert service.wait_for("mqtt_unsubscribed")["filter"] == "site/#"
            for counter, topic in enumerate(["site/a/1", "site/b/2", "site/a/3"], 2):
                peer.send(topic, reading(counter))
            expected = [(f"sigfleet/out/{rest}", ["valid"]) for rest in ("waiting", 1, 3)]
            assert outcomes(peer, 3) == expected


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


def test_readiness_follows_the_broker(serve_on, tmp_path):
    with mosquitto(tmp_path, "persistence false") as broker:
        broker.stop()
        with serve_on(broker, awaited="mqtt_disconnected") as service:
            assert service.get("/readyz").lines == [{"ready": False, "troubles": ["no_broker"]}]
            assert service.post(reading(1)).status == 200
            broker.start()
            service.wait_for("ready")
            broker.restart()
            service.wait_for("mqtt_session_lost")
            wait_until(lambda: service.get("/readyz").status == 200, "it is ready again")


def test_a_retained_reading_is_not_answered_again_after_a_reconnection(serve_on, tmp_path):
    with mosquitto(tmp_path) as broker, serve_on(broker) as service, Peer(broker.port) as peer:
        peer.send("sigfleet/in/retained", reading(1), retain=True)
        peer.send("sigfleet/in/before", reading(2))
        wait_until(lambda: service.metric("requests_total", outcome="answered") == 2, "both end")
        # Its acknowledgement went to the broker before this answer did.
        peer.send("sigfleet/in/last", reading(3))
        peer.wait_for(3)
        broker.restart()
        service.wait_for("mqtt_disconnected")
        wait_until(lambda: service.get("/readyz").status == 200, "it is ready again")
        peer.send("sigfleet/in/after", reading(4))
        wait_until(lambda: peer.below("sigfleet/out/after"), "the next reading is answered")
        assert len(peer.below("sigfleet/out/retained")) == 1


def test_tls_to_a_plain_broker_is_named(keys, tmp_path):
    with mosquitto(tmp_path) as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        with Served("--keys", keys, "--mqtt", url, awaited="mqtt_disconnected") as service:
            assert "it may want mqtt://" in service.events("mqtt_disconnected")[0]["detail"]


@pytest.mark.parametrize("version", VERSIONS)
def test_credentials_and_tls(version, keys, tmp_path):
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
        base = ["--keys", keys, "--mqtt", url, "--mqtt-version", version]
        ours, trusting = ["--mqtt-cert", certificate, "--mqtt-key", key], ["--mqtt-ca", certificate]
        foreign = "--mqtt-cert {} --mqtt-key {}".format(*self_signed(tmp_path, "foreign")).split()
        for options, cause in [
            (ours, "not trusted"),
            (ours + trusting, "Not authorized"),
            (foreign + trusting, "--mqtt-cert"),
            (trusting, "--mqtt-cert"),
        ]:
            ended = run(SIGFLEET, "serve", *base, *options, timeout=60)
            assert (ended.status, cause in ended.stderr.splitlines()[-1]) == (2, True)
            assert "secret" not in ended.stderr
        with (
            Served(*base, *ours, *trusting, "--mqtt-password-file", password),
            Peer(broker.port, prepare=sign_in) as peer,
        ):
            for counter in range(100):
                peer.send("sigfleet/in/a", reading(counter))
            assert outcomes(peer, 100) == [("sigfleet/out/a", ["valid"])] * 100
