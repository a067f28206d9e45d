"""What the tests of MQTT send, and a summary of what comes back."""

from tests.support.records import Device, line

METER = Device("meter")
VERSIONS = ["5", "3.1.1"]


def reading(counter, **changes):
    return line(METER.named(f'{{"seq":{counter}}}', **changes))


def outcomes(peer, count):
    return [
        (topic, [each.get("verdict") or each["error"] for each in answer])
        for topic, answer in peer.answers(count)
    ]
