"""The gateway's readings, as the messages and claims that a scheme takes."""

from sigfleet.gateway.network import Network
from sigfleet.schemes.interface import Claim, Outcome, Scheme


def messages(count: int, seed: int) -> list[bytes]:
    return [reading.message.encode() for reading in Network(1, None, seed, {}).readings(count)]


def genuine_claims(scheme: Scheme, signers: int, count: int, seed: int) -> list[Claim]:
    """From each signer in turn."""
    network = Network(signers, None, seed, {}, scheme_name=scheme.name)
    keys = {sensor.name: scheme.public_key(sensor.key) for sensor in network.sensors}
    return [
        Claim(keys[reading.key_id], reading.message.encode(), reading.signature)
        for reading in network.readings(count)
    ]


def all_held(outcome: Outcome) -> bool:
    """And without a fallback, which would hide a batch equation that is wrong."""
    return outcome.fallbacks == 0 and all(result is True for result in outcome.results)
