"""Every message gets its verdicts, in order, whatever the broker's limits and faults."""

import json
import signal
from contextlib import ExitStack, nullcontext

import pytest

from sigfleet.experiments.recording import Recording
from sigfleet.experiments.serving.endurance import ATTACKS
from sigfleet.experiments.serving.losses import Trials
from sigfleet.experiments.serving.served import FILTER
from sigfleet.gateway.network import Network
from tests.support.commands import run, wait_until
from tests.support.mqtt import VERSIONS, outcomes, reading
from tests.support.records import MEBIBYTE, line, lines
from tests.support.service import (
    Peer,
    Served,
    mosquitto,
    peak_memory,
    require_mosquitto,
)
from tests.support.stalling import LONG_ID, post_without_reading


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
