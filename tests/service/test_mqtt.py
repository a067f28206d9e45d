"""MQTT, against a real Mosquitto in both versions of the protocol, and a real RabbitMQ."""

import base64
import gzip
import json
import signal
import subprocess
from contextlib import ExitStack, nullcontext
from functools import partial

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from sigfleet.experiments.recording import Recording
from sigfleet.experiments.serving.endurance import ATTACKS
from sigfleet.experiments.serving.losses import Trials
from sigfleet.experiments.serving.served import FILTER
from sigfleet.gateway.network import Network
from tests.support.commands import SIGFLEET, run, wait_until
from tests.support.rabbitmq import RabbitMq
from tests.support.records import MEBIBYTE, Device, line, lines, write_lines
from tests.support.service import (
    Peer,
    Served,
    mosquitto,
    peak_memory,
    require_mosquitto,
    self_signed,
)
from tests.support.stalling import LONG_ID, post_without_reading

METER, OTHER = Device("meter"), Device("other")
OUTPUTS = ["sigfleet/out/#", "sigfleet/valid/#", "sigfleet/rejected/#"]
VERSIONS = ["5", "3.1.1"]


@pytest.fixture(scope="module")
def running_rabbitmq(tmp_path_factory):
    with RabbitMq(tmp_path_factory.mktemp("rabbitmq")) as broker:
        yield broker


@pytest.fixture
def rabbitmq(running_rabbitmq):
    running_rabbitmq.forget("sigfleet", "peer")
    return running_rabbitmq


@pytest.fixture(params=[*VERSIONS, "RabbitMQ"])
def each_broker(request, tmp_path):
    """A broker, and the options that choose its version."""
    if request.param == "RabbitMQ":
        yield request.getfixturevalue("rabbitmq"), []
    else:
        with mosquitto(tmp_path) as broker:
            yield broker, ["--mqtt-version", request.param]


@pytest.fixture
def broker(each_broker):
    return each_broker[0]


@pytest.fixture
def serve(each_broker, keys):
    broker, options = each_broker
    return partial(Served, "--keys", keys, "--mqtt", broker.url, *options)


@pytest.fixture(params=VERSIONS)
def serve_on(request, keys):
    """For tests that set up a Mosquitto of their own."""

    def serve(broker, *options, **others):
        where = ["--mqtt", broker.url, "--mqtt-version", request.param]
        return Served("--keys", keys, *where, *options, **others)

    return serve


def reading(counter, **changes):
    return line(METER.named(f'{{"seq":{counter}}}', **changes))


def outcomes(peer, count):
    return [
        (topic, [each.get("verdict") or each["error"] for each in answer])
        for topic, answer in peer.answers(count)
    ]


def test_each_message_is_answered_in_order_on_its_own_topic(broker, serve, protection):
    with serve("--max-request", 1, *protection) as service, Peer(broker.port) as peer:
        assert service.post(reading(9)).column("verdict") == ["valid"]
        peer.send("sigfleet/in/a/é b", reading(1) + b"junk\n" + reading(1).rstrip())
        peer.send("sigfleet/in", reading(9))
        peer.send("sigfleet/in/empty", b"")
        peer.send("sigfleet/in/big", b"x" * (MEBIBYTE + 1))
        peer.send("sigfleet/in/b", reading(2))
        peer.wait_for(5)  # A broker keeps the order only within one QoS.
        peer.send("sigfleet/in/quick", reading(3), qos=0)
        assert outcomes(peer, 6) == [
            ("sigfleet/out/a/é b", ["valid", "malformed", "replayed"]),
            ("sigfleet/out", ["replayed"]),
            ("sigfleet/out/empty", ["no_records"]),
            ("sigfleet/out/big", ["too_large"]),
            ("sigfleet/out/b", ["valid"]),
            ("sigfleet/out/quick", ["valid"]),
        ]
        assert service.stop() == 0

        # What comes meanwhile waits for the next run, and nothing is answered twice.
        peer.send("sigfleet/in/later", reading(3) + reading(4))
        with serve(*protection):
            assert outcomes(peer, 7)[6:] == [("sigfleet/out/later", ["replayed", "valid"])]


def test_a_topic_that_leaves_no_space_for_the_prefix(serve_on, tmp_path):
    with mosquitto(tmp_path) as broker, serve_on(broker), Peer(broker.port) as peer:
        peer.send("sigfleet/in/".ljust(65535, "x"), reading(2))
        assert outcomes(peer, 1) == [("sigfleet/out", ["valid"])]


def test_a_filter_passes_records_on_byte_for_byte(broker, serve, keys, protection):
    write_lines(keys, [METER.entry(), OTHER.entry()])
    odd = b" " + reading(1, note="é").replace(b", ", b" ,\t").rstrip()
    nameless, forged = reading(2, key_id=None), reading(3, message='{"seq":4}')
    of_other = line(OTHER.named('{"seq":1}'))
    sent = [
        ("meter/up", odd),
        ("meter/up", odd),
        ("meter", reading(5) + forged + nameless + b"junk\n"),
        ("meter", of_other),
        ("other", of_other),
        ("meter", gzip.compress(reading(6))),
        ("meter", b"\x1f\x8b\x08damaged"),
    ]
    with serve(*FILTER, *protection) as service, Peer(broker.port, *OUTPUTS) as peer:
        for rest, payload in sent:
            peer.send(f"sigfleet/in/{rest}", payload)
        wait_until(lambda: len(peer.below("sigfleet/out")) == len(sent), "all are answered")
        assert not service.events("mqtt_topics_unchecked")
    assert peer.below("sigfleet/valid") == [
        ("sigfleet/valid/meter/up", odd),
        ("sigfleet/valid/meter", reading(5) + nameless),
        ("sigfleet/valid/other", of_other),
        ("sigfleet/valid/meter", reading(6)),
    ]
    assert peer.below("sigfleet/rejected") == [
        ("sigfleet/rejected/meter/up", odd),
        ("sigfleet/rejected/meter", forged + b"junk\n"),
        ("sigfleet/rejected/meter", of_other),
        ("sigfleet/rejected/meter", b"\x1f\x8b\x08damaged"),
    ]
    assert json.loads(peer.below("sigfleet/out")[3][1])["reason"] == "key_mismatch"


def test_a_topic_without_the_keys_level_matches_no_record(keys, tmp_path):
    with (
        mosquitto(tmp_path) as broker,
        Served("--keys", keys, "--mqtt", broker.url, "--mqtt-key-level", 3, "-n", 3),
        Peer(broker.port) as peer,
    ):
        for topic in ["sigfleet/in", "sigfleet/in/", "sigfleet/in/meter"] * 200:
            peer.send(topic, reading(1))
        reasons = [verdict.get("reason") for _, (verdict,) in peer.answers(600)]
        assert reasons == ["key_mismatch", "key_mismatch", None] * 200


def test_a_filter_passes_a_container_only_if_all_its_values_are_valid(keys, tmp_path):
    def container(*records):
        return json.dumps({"site": "north", "readings": records}).encode()

    genuine, forged = METER.named(), METER.named(message="altered")
    fields = [f"--field={name}=readings[*].{name}" for name in genuine]
    with (
        mosquitto(tmp_path) as broker,
        Served("--keys", keys, "--mqtt", broker.url, *FILTER, *fields),
        Peer(broker.port, *OUTPUTS) as peer,
    ):
        sent = [container(genuine, forged), container(genuine, genuine)]
        for payload in sent:
            peer.send("sigfleet/in/meter", payload)
        peer.wait_for(4)
    assert peer.below("sigfleet/rejected") == [("sigfleet/rejected/meter", sent[0])]
    assert peer.below("sigfleet/valid") == [("sigfleet/valid/meter", sent[1])]


def test_risky_settings_are_named_at_the_start(keys, protection, tmp_path):
    options = ["--mqtt-in", "$share/team/in", "--mqtt-valid", "good", *protection]
    with (
        mosquitto(tmp_path) as broker,
        Served("--keys", keys, "--mqtt", broker.url, *options) as service,
        Peer(broker.port, "good/#") as peer,
    ):
        assert "another's topic" in service.wait_for("mqtt_topics_unchecked")["detail"]
        assert "accepts a replay" in service.wait_for("mqtt_shared_counters")["detail"]
        peer.send("in/other", reading(1))
        peer.wait_for(1)
        assert peer.received == [("good/other", reading(1))]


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


def test_an_oversized_message_is_refused_without_being_held(serve_on, tmp_path):
    with (
        mosquitto(tmp_path) as broker,
        serve_on(broker, "--max-request", 1, *FILTER) as service,
        Peer(broker.port) as peer,
    ):
        before = peak_memory(service)
        sender = ["mosquitto_pub", "-h", "127.0.0.1", "-p", broker.port, "-q", 1, "-s"]
        assert run(*sender, "-t", "sigfleet/in/meter", input=bytes(48 * MEBIBYTE)).status == 0
        peer.send("sigfleet/in/meter", reading(1))
        assert [verdicts for _, verdicts in outcomes(peer, 2)] == [["too_large"], ["valid"]]
        assert peak_memory(service) - before < 24 * MEBIBYTE


def test_a_lorawan_uplink(broker, serve):
    record = METER.named()
    payload = base64.b64encode(record["message"].encode()).decode()
    uplink = {"ids": {"device": "meter"}, "up": {"payload": payload, "sig": record["signature"]}}
    fields = ["key_id=ids.device", "message_b64=up.payload", "signature=up.sig"]
    options = ["--mqtt-in", "v3/app/devices/+/up", "--mqtt-out", "checked"]
    options += [f"--field={field}" for field in fields]
    with serve(*options), Peer(broker.port, "checked/#") as peer:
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


def test_overload_sheds_only_qos_0_and_counts_it(serve_on, protection, tmp_path):
    options = ["--max-queue", 1, "--client-timeout", 600, *protection]
    with (
        mosquitto(tmp_path) as broker,
        serve_on(broker, *options) as service,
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


def test_verdicts_are_cut_to_the_brokers_packet_size(serve_on, tmp_path):
    with (
        mosquitto(tmp_path, "max_packet_size 2000", "max_inflight_messages 2") as broker,
        serve_on(broker),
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


def test_a_copy_that_outgrows_an_unannounced_limit_holds_up_nothing(keys, tmp_path):
    copies = ["--mqtt-valid", "sigfleet/valid", "--mqtt-rejected", "sigfleet/rejected"]
    with (
        mosquitto(tmp_path, "max_packet_size 2000") as broker,
        Served("--keys", keys, "--mqtt", broker.url, "--mqtt-version=3.1.1", *copies) as service,
        Peer(broker.port) as peer,
    ):
        peer.send("sigfleet/in/a", b"x" * 1979)
        for counter in range(40):
            peer.send("sigfleet/in/b", reading(counter))
        wait_until(lambda: service.metric("requests_total", outcome="answered") >= 41, "all are")
        assert "mqtt_undelivered" in service.log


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


def test_a_broker_that_hangs_up_on_a_refused_verdict_blocks_no_other(rabbitmq, keys, protection):
    options = ["--keys", keys, *FILTER, *protection, "--mqtt"]
    with Peer(rabbitmq.port, "sigfleet/valid/#") as peer:
        with Served(*options, rabbitmq.limited_url) as service:
            peer.send("sigfleet/in/meter/closed", reading(0))
            peer.send("sigfleet/in/meter/open", reading(1))
            peer.wait_for(1)
            assert service.wait_for("mqtt_undelivered")["topic"] == "sigfleet/valid/meter/closed"
        assert peer.received == [("sigfleet/valid/meter/open", reading(1))]
        with Served(*options, rabbitmq.url):
            peer.wait_for(2)
        assert peer.received[1:] == [("sigfleet/valid/meter/closed", reading(0))]

        # These are more than the broker sends while the first is unacknowledged.
        with Served(*options, rabbitmq.limited_url):
            for counter in range(2, 100):
                peer.send(
                    f"sigfleet/in/meter/{'closed' if counter == 2 else 'open'}", reading(counter)
                )
            wait_until(lambda: len({each for _, each in peer.received[:]}) == 100, "all are passed")
        assert ("sigfleet/valid", reading(2)) in peer.received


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


@pytest.mark.parametrize(
    ("trial", "options"),
    [
        *(("over_mqtt_with_faults", ["--mqtt-version", each]) for each in VERSIONS),
        ("over_http_with_a_kill", []),
        ("over_mqtt", ["-n", 3]),
    ],
)
def test_no_verdict_is_wrong_or_lost(trial, options, tmp_path):
    require_mosquitto()
    recording = Recording.of(Network(20, "P-256", 1, ATTACKS), 1500, tmp_path)
    assert getattr(Trials(recording, options), trial)(tmp_path)


def test_no_reading_is_lost_through_rabbitmq(rabbitmq, tmp_path):
    recording = Recording.of(Network(20, "P-256", 1, ATTACKS), 600, tmp_path)
    assert Trials(recording, [], lambda _: nullcontext(rabbitmq)).over_mqtt_with_faults(tmp_path)
