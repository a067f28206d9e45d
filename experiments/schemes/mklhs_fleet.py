"""The work that the mklhs experiment times. Each piece tells whether its result is right."""

import json
from random import Random

from sigfleet.experiments.schemes.workloads import all_valid, messages
from sigfleet.schemes.interface import Claim
from sigfleet.schemes.mklhs import readings
from sigfleet.schemes.mklhs.groups import NAME, POINT_BYTES, delimited
from sigfleet.schemes.mklhs.sums import WeightedSum
from sigfleet.schemes.mklhs.trust import Listed, Programs
from sigfleet.schemes.registry import verifying_scheme

READINGS_EACH = 16
_SCHEME = verifying_scheme(NAME)


class Fleet:
    """Signers, each with its readings and their weights."""

    def __init__(self, curve: str, signers: int, seed: int) -> None:
        self.curve = curve
        self._seeds = [f"{seed} {number}".encode() for number in range(signers)]
        self._keys = [_SCHEME.generate(curve, each) for each in self._seeds]
        self._signers = [_SCHEME.signer(key, seed=b"") for key in self._keys]
        self._messages = messages(READINGS_EACH, seed)
        self.claims = [
            Claim(public_key, message, signature)
            for public_key, signer in zip(
                map(_SCHEME.public_key, self._keys), self._signers, strict=True
            )
            for message, signature in zip(self._messages, signer.sign(self._messages), strict=True)
        ]
        rng = Random(seed)
        self.weights = [rng.getrandbits(32) | 1 for _ in self.claims]

    def make_key(self) -> bool:
        return (
            _SCHEME.public_key(_SCHEME.generate(self.curve, self._seeds[0])) == self.claims[0].key
        )

    def sign(self) -> bool:
        expected = [claim.signature for claim in self.claims[:READINGS_EACH]]
        return self._signers[0].sign(self._messages) == expected


class SumOf:
    """The weighted sum over a fleet's first signers."""

    def __init__(self, fleet: Fleet, signers: int) -> None:
        self.fleet, self.signers = fleet, signers
        self.claims = fleet.claims[: signers * READINGS_EACH]
        self.bytes_of_readings = sum(len(claim.signature) for claim in self.claims)
        self._keyring = {claim.key.hex(): [Listed(claim.key, None)] for claim in self.claims}
        decoded = [signed for signed in map(readings.decode, self.claims) if signed]
        self._inputs = {each.reading.label: (each.reading.value, each.gamma) for each in decoded}
        weighted = list(zip(self._inputs, fleet.weights, strict=False))
        inputs = [
            {"key_id": label.key.framed().hex(), "tag": label.tag, "weight": weight}
            for label, weight in weighted
        ]
        self._program = json.dumps(
            {"version": 1, "name": "sum", "field": "celsius", "inputs": inputs}
        )
        self._sum = self._resolved()
        self._message, self.signature = self._sum.combine(self._inputs)

        curve, width = self._sum.curve, self._sum.curve.scalar_bytes
        self._domain = curve.domain("LABEL")
        self._gamma = curve.read_point(self.signature[:POINT_BYTES])
        self._bare_arguments = []
        for signer in range(signers):
            own = weighted[signer * READINGS_EACH :][:READINGS_EACH]
            terms = [(curve.scalar(weight), delimited(*label.parts())) for label, weight in own]
            mu = self.signature[POINT_BYTES + signer * width :][:width]
            self._bare_arguments.append((mu, terms, own[0][0].key.point))

    def combine(self) -> bool:
        return self._sum.combine(self._inputs) == (self._message, self.signature)

    def verify(self) -> bool:
        return self._resolved().holds(self._message, self.signature)

    def verify_bare(self) -> bool:
        curve, pairing = self._sum.curve, self._sum.curve.pairing
        pairs = [(self._gamma, curve.minus_g2)]
        for mu, terms, key in self._bare_arguments:
            hashed = [(weight, pairing.hash_to_g1(self._domain, label)) for weight, label in terms]
            pairs.append((pairing.weighted_sum([(mu, curve.g1), *hashed]), key))
        return pairing.pairings_cancel(pairs)

    def verify_readings(self) -> bool:
        return all_valid(_SCHEME.verify(self.claims))

    def _resolved(self) -> WeightedSum:
        (program,) = programs = Programs.read([("of the experiment", self._program)])
        return programs.resolve(program, self._keyring)
