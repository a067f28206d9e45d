"""The simulation itself: its field, its radio, each attack, and the truth."""

import itertools
import json
import math
import tracemalloc
from collections import Counter
from random import Random
from statistics import fmean

import pytest

from sigfleet.gateway.field import RADIO_RANGE, SINK, Field
from sigfleet.gateway.network import ATTACKS, Network
from sigfleet.gateway.radio import Radio
from sigfleet.gateway.replay import ReplayWindows
from sigfleet.gateway.routing import ROUTING_ATTACKS, Routes

BAD_RADIO = Radio(loss=0.05, delay=30, duplicates=0.05)


def arrivals(attacks, sensors=50, count=500, **options):
    return list(Network(sensors, None, 3, attacks, **options).arrivals(count))


def route(field, sensor):
    while sensor != SINK:
        yield sensor
        sensor = field.next_hop[sensor]


@pytest.mark.parametrize("sensors", [1, 2, 5, 10, 37, 100, 122])
def test_every_sensor_has_a_shortest_route(sensors):
    field = Field(sensors, Random(sensors))
    hops = {SINK: 0, **dict(enumerate(field.hops))}
    for sensor, place in enumerate(field.places):
        near = [node for node in hops if math.dist(place, field.place_of(node)) <= RADIO_RANGE]
        assert field.next_hop[sensor] in near
        assert hops[sensor] == 1 + min(map(hops.get, near)) == len(list(route(field, sensor)))


@pytest.mark.parametrize("seed", range(20))
def test_routing_attacks_take_their_share_and_all_who_route_through_them(seed):
    rng = Random(seed)
    wanted = {kind: rng.randrange(34) for kind in ROUTING_ATTACKS}
    field = Field(100, rng)
    routes = Routes(field, {kind: count / 100 for kind, count in wanted.items()}, rng)
    assert Counter(filter(None, routes.fate)) == Counter(wanted)
    for sensor, fate in enumerate(routes.fate):
        met = (routes.taken[node] for node in route(field, sensor) if node in routes.taken)
        assert fate == next(met, None)


def test_the_radio_acts_on_each_hop():
    def carry(radio):
        rng = Random(0)
        return [radio.carry(100, 4, rng) for _ in range(4000)]

    assert fmean(map(len, carry(Radio(loss=0.2)))) == pytest.approx(0.8**4, abs=0.03)
    assert fmean(map(len, carry(Radio(duplicates=0.1)))) == pytest.approx(1.4, abs=0.03)
    assert fmean(time for (time,) in carry(Radio(delay=2))) == pytest.approx(108, abs=0.3)
    assert set(map(len, carry(Radio(duplicates=1)))) == {5}


def test_the_window_against_a_set_of_every_counter():
    rng, sink, seen, highest = Random(0), ReplayWindows(), set(), 0
    for _ in range(20_000):
        seq = max(1, highest + rng.choice([1, 2, 1500, 0, -1, -1022, -1023, -1024, -1025, -1500]))
        is_new = seq not in seen and seq > highest - 1024
        assert sink.admits("a", seq) == is_new
        seen.add(seq)
        highest = max(highest, seq)
    assert sink.admits("b", 1)


@pytest.mark.parametrize(
    ("kind", "truths"),
    [("replay", {"replayed"}), ("sybil", {"untrusted", "invalid"}), ("flood", {"malformed"})],
)
def test_an_injection_adds_its_share_and_disturbs_nothing(kind, truths):
    attacked = arrivals({kind: 0.2})
    assert [each for each in attacked if not each.attack] == arrivals({})
    injected = [each.packet for each in attacked if each.attack]
    assert 70 <= len(injected) <= 130
    assert {packet.truth for packet in injected} == truths


@pytest.mark.parametrize("kind", ["blackhole", "hello-flood"])
@pytest.mark.parametrize(("rate", "silent"), [(0.001, 1), (0.2, 10), (1, 50)])
def test_swallowed_readings_are_only_missing(kind, rate, silent):
    attacked = arrivals({kind: rate})
    heard = {each.packet.key_id for each in attacked}
    assert len(heard) == 50 - silent
    assert attacked == [each for each in arrivals({}) if each.packet.key_id in heard]


def test_a_wormhole_only_makes_readings_early():
    calm, attacked = (arrivals({"wormhole": r}, 200, radio=Radio(delay=1)) for r in (0, 0.1))
    assert {each.packet for each in attacked} == {each.packet for each in calm}
    tunnelled = {each.packet: each.seconds_under_way for each in attacked if each.attack}
    before = [each.seconds_under_way for each in calm if each.packet in tunnelled]
    assert fmean(tunnelled.values()) < 0.6 * fmean(before)


def test_a_bad_radio_loses_reorders_and_repeats():
    packets = [each.packet for each in arrivals({}, radio=BAD_RADIO)]
    valid = [packet for packet in packets if packet.truth == "valid"]
    assert set(valid) < {each.packet for each in arrivals({})}
    assert {packet.truth for packet in packets} == {"valid", "replayed"}
    assert [packet.id for packet in valid] == list(dict.fromkeys(each.id for each in packets))
    seqs = [json.loads(each.message)["seq"] for each in valid if each.key_id == "sensor-49"]
    assert seqs != sorted(seqs)


def test_the_replay_of_a_lost_reading_is_valid():
    replays = arrivals({"replay": 0.5, "blackhole": 1})
    assert {each.attack for each in replays} == {"replay"}
    assert {each.packet.truth for each in replays} == {"valid", "replayed"}


def test_a_merkle_sensor_sends_whole_trees_and_the_rest_at_the_end():
    first, again = (arrivals({}, 3, 3 * 33, scheme_name="merkle-ecdsa") for _ in range(2))
    assert first == again
    bursts = itertools.groupby((each.packet for each in first), lambda packet: packet.key_id)
    lengths = [[len(packet.signature) for packet in burst] for _, burst in bursts]
    assert [len(burst) for burst in lengths[:2]] == [32, 32]
    # A tree of 32 has proofs of five 16-byte nodes, and a tree of one has none.
    assert (len(first), lengths[0][0] - lengths[-1][-1]) == (99, 5 * 16)


def test_memory_does_not_grow():
    network = Network(2, None, 0, dict.fromkeys(ATTACKS[:4], 0.5), radio=BAD_RADIO)
    traffic = network.arrivals(10**12)
    tracemalloc.start()
    try:
        sizes = []
        for _ in range(2):
            assert sum(1 for _ in itertools.islice(traffic, 4000)) == 4000
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 30_000
