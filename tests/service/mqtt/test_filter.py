"""Which records are read from a topic, and which are passed on as valid or rejected."""

import base64
import gzip
import json

from sigfleet.experiments.serving.served import FILTER
from tests.support.commands import wait_until
from tests.support.mqtt import METER, outcomes, reading
from tests.support.records import Device, line, write_lines
from tests.support.service import (
    Peer,
    Served,
    mosquitto,
)

OTHER = Device("other")
OUTPUTS = ["sigfleet/out/#", "sigfleet/valid/#", "sigfleet/rejected/#"]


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
