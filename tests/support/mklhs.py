"""Sensors, programs and sums of the homomorphic scheme."""

import json

from sigfleet.schemes.interface import Claim, Malformed
from sigfleet.schemes.mklhs.aggregator import Aggregator
from sigfleet.schemes.mklhs.groups import PublicKey
from sigfleet.schemes.mklhs.programs import Program
from sigfleet.schemes.mklhs.trust import Listed, Programs
from sigfleet.schemes.registry import verifying_scheme

MKLHS = verifying_scheme("mklhs")
BLS, BN = "BLS12-381", "BN-382"


class Sensor:
    """Its name fixes its key. It keeps no ledger, so it will sign anything."""

    def __init__(self, name: str, curve: str = BLS) -> None:
        self.name = name
        self.private = MKLHS.generate(curve, name.encode())
        self.secret = int.from_bytes(self.private.secret)
        self.key = MKLHS.public_key(self.private)
        self.public = PublicKey.read(self.key)
        self.curve = self.public.curve

    def signed(self, message: bytes, **options: str) -> Claim:
        signer = MKLHS.signer(self.private, {"value-field": "value", **options}, seed=b"")
        return Claim(self.key, message, signer.sign([message])[0])

    def reading(self, tag: int, value: object, **options: str) -> Claim:
        return self.signed(f'{{"seq":{tag},"value":{value},"rh":40}}'.encode(), **options)

    def entry(self, **changes: object) -> dict:
        return MKLHS.keyring_entry(self.name, self.private) | changes

    def record(self, tag: int, value: object) -> dict:
        _, message, signature = self.reading(tag, value)
        fields = {"message": message.decode(), "signature": signature.hex()}
        return {"key_id": self.name, "scheme": "mklhs", **fields}


def program_of(*inputs: dict, **fields: object) -> dict:
    return {"version": 1, "name": "total", "inputs": inputs, **fields}


def program(*inputs: dict, **fields: object) -> Program:
    return Program.read(json.dumps(program_of(*inputs, **fields)).encode())


def ring(*sensors: Sensor) -> dict:
    return {sensor.name: [Listed(sensor.key, None)] for sensor in sensors}


def combined(each: Program, keys: dict, claims: list[Claim]) -> tuple[bytes, bytes]:
    aggregator = Aggregator(Programs([each]), keys)
    aggregator.take(claims)
    (record,) = aggregator.records()
    return record["message"].encode(), bytes.fromhex(record["signature"])


def sum_result(each: Program, keys: dict, message: bytes, signature: bytes) -> bool | str:
    """Whether the sum holds, or the reason why it was not tried."""
    try:
        return Programs([each]).resolve(each, keys).holds(message, signature)
    except Malformed as fault:
        return fault.reason


def results(*claims: Claim) -> list[bool | str]:
    found = MKLHS.verify(claims).results
    return [each.reason if isinstance(each, Malformed) else each for each in found]
