"""The curves against py_ecc, and BN-382, which it lacks, against the text of RFC 9380."""

import hashlib
import sys

import pytest
from py_ecc import optimized_bls12_381 as oracle
from py_ecc.bls.hash import expand_message_xmd
from py_ecc.bls.hash_to_curve import hash_to_field_FQ2, hash_to_G1, map_to_curve_G1, map_to_curve_G2
from py_ecc.bls.point_compression import compress_G1, compress_G2, decompress_G1

from sigfleet.schemes.framing import frame_public
from sigfleet.schemes.interface import Claim, Malformed
from sigfleet.schemes.mklhs.groups import CURVES
from tests.support.mklhs import (
    BLS,
    BN,
    MKLHS,
    Sensor,
    combined,
    program,
    results,
    ring,
    sum_result,
)

# Importing py_ecc raises the limit beyond what the stack holds, for every test of the run.
sys.setrecursionlimit(1000)

MESSAGES = [b"", b"abc", bytes(range(256)) * 3, *(b"%d" % number for number in range(9))]
Z = -(2**94 + 2**78 + 2**67 + 2**64 + 2**48 + 1)
P = 36 * Z**4 + 36 * Z**3 + 24 * Z**2 + 6 * Z + 1


def g1_bytes(point):
    return compress_G1(point).to_bytes(48)


def g2_bytes(point):
    return b"".join(half.to_bytes(48) for half in compress_G2(point))


def test_hashing_to_bls12_381_agrees_with_py_ecc():
    pairing = CURVES[BLS].pairing
    for message in MESSAGES:
        ours = pairing.compress_g1(pairing.hash_to_g1(b"a domain", message))
        assert ours == g1_bytes(hash_to_G1(message, b"a domain", hashlib.sha256))


def svdw(u):
    """Section 6.6.1, with Z = −1. Also tells which of the three candidates it took."""
    z, g = -1, lambda x: (x**3 + 2) % P
    tv1, tv2 = 1 - u * u * g(z), 1 + u * u * g(z)
    tv3 = pow(tv1 * tv2, P - 2, P)
    tv4 = pow(-g(z) * 3 * z * z, (P + 1) // 4, P)
    tv5 = u * tv1 * tv3 * (P - tv4 if tv4 % 2 else tv4)
    middle, tv6 = -z * pow(2, -1, P), -4 * g(z) * pow(3 * z * z, -1, P)
    for taken, x in enumerate([middle - tv5, middle + tv5, z + tv6 * (tv2**2 * tv3) ** 2]):
        if (y := pow(g(x), (P + 1) // 4, P)) ** 2 % P == g(x):
            return x % P, y if y % 2 == u % 2 else P - y, taken
    raise AssertionError


def test_hashing_to_bn_382_follows_the_rfc():
    curve, branches = CURVES[BN], set()
    assert curve.order == P - 6 * Z**2
    for message in MESSAGES:
        drawn = expand_message_xmd(message, b"a domain", 128, hashlib.sha256)
        (x1, y1, first), (x2, y2, second) = (
            svdw(int.from_bytes(half) % P) for half in (drawn[:64], drawn[64:])
        )
        slope = (y2 - y1) * pow(x2 - x1, -1, P)
        x = (slope**2 - x1 - x2) % P
        y = (slope * (x1 - x) - y1) % P
        ours = curve.pairing.compress_g1(curve.pairing.hash_to_g1(b"a domain", message))
        assert ours == (x | (y > P - y) << 383).to_bytes(48, "little")
        branches |= {first, second}
    assert branches == {0, 1, 2}


def test_py_ecc_makes_the_same_key_and_signature_from_the_manual():
    sensor = Sensor("north")
    key = g2_bytes(oracle.multiply(oracle.G2, sensor.secret))
    assert sensor.key == b"sfpk\x01\x0fmklhs/BLS12-381" + key

    def joined(*parts):
        return b"".join(len(part).to_bytes(4) + part for part in parts)

    def hashed(purpose, *parts):
        domain = b"SIGFLEET-MKLHS-V01-%b-with-BLS12381G1_XMD:SHA-256_SSWU_RO_" % purpose
        return hash_to_G1(joined(*parts), domain, hashlib.sha256)

    claim = sensor.reading(7, -3.25, dataset="roof", decimals="2")
    layout = b"\x02\x04roof\x05value\x03seq"
    label = hashed(b"LABEL", joined(b"roof", b"value", b"\x02"), key, b"7")
    base = oracle.add(label, oracle.neg(oracle.multiply(oracle.G1, 325)))
    gamma = oracle.multiply(base, sensor.secret)
    beta = oracle.multiply(hashed(b"MESSAGE", key, layout, claim.message), sensor.secret)
    assert claim.signature == g1_bytes(gamma) + g1_bytes(beta) + layout


def with_torsion(signature, start=0):
    """Pairings do not see the added point."""
    torsion = oracle.multiply(map_to_curve_G1(oracle.FQ(5)), oracle.curve_order)
    assert not oracle.is_inf(torsion)
    point = oracle.add(decompress_G1(int.from_bytes(signature[start : start + 48])), torsion)
    return signature[:start] + g1_bytes(point) + signature[start + 48 :]


@pytest.mark.parametrize("start", [0, 48], ids=["gamma", "beta"])
def test_a_reading_outside_the_subgroup_is_refused(start):
    claim = Sensor("north").reading(1, 20)
    spoilt = claim._replace(signature=with_torsion(claim.signature, start))
    assert results(claim, spoilt) == [True, "bad_signature_encoding"]


def test_a_sum_outside_the_subgroup_is_refused():
    north, total = Sensor("north"), program({"key_id": "north", "tag": 1})
    message, signature = combined(total, ring(north), [north.reading(1, 20)])
    assert sum_result(total, ring(north), message, signature) is True
    spoilt = with_torsion(signature)
    assert sum_result(total, ring(north), message, spoilt) == "bad_signature_encoding"


def refusal_of_key(curve, body):
    with pytest.raises(Malformed) as refused:
        MKLHS.read_key(frame_public("mklhs", curve, body))
    assert refused.value.reason == "bad_key"
    return refused.value.detail


def test_a_key_outside_the_subgroup_is_refused():
    stray = map_to_curve_G2(hash_to_field_FQ2(b"", 1, b"a domain", hashlib.sha256)[0])
    assert "outside the subgroup" in refusal_of_key(BLS, g2_bytes(stray))
    # (−i, ±1) lies on the twist, and the generator is its multiple by the cofactor.
    assert "outside the subgroup" in refusal_of_key(BN, bytes(48) + (P - 1).to_bytes(48, "little"))


@pytest.mark.parametrize("name", [BLS, BN])
def test_the_identity_is_no_key(name):
    curve, honest = CURVES[name], Sensor("north", name).reading(1, 20)
    identity = curve.pairing.compress_g2(curve.g2_identity)
    assert "identity" in refusal_of_key(name, identity)
    # Both equations would hold for any message.
    signature = 2 * curve.pairing.compress_g1(curve.sum([])) + honest.signature[96:]
    forged = Claim(frame_public("mklhs", name, identity), honest.message, signature)
    assert results(forged) == ["bad_key"]


@pytest.mark.parametrize("name", [BLS, BN])
def test_a_point_has_one_encoding(name):
    """Else a revoked key could come back under another."""
    pairing, key = CURVES[name].pairing, Sensor("north", name).public.compressed
    infinity = bytearray(pairing.compress_g2(CURVES[name].g2_identity))
    infinity[20] = 1
    for body in (key + b"\0", key[:-1], b"", bytes(infinity), b"\xbf" + b"\xff" * 95):
        assert "not the encoding" in refusal_of_key(name, body)
