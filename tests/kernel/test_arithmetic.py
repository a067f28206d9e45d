"""The verifier agrees with the oracles, whichever path a signature takes through it."""

from dataclasses import replace
from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sigfleet
from sigfleet import _kernel
from tests.support import constructions
from tests.support.engines import ENGINES, LANES_ENGINES, NATIVE_ENGINES, each_engine
from tests.support.records import Device
from tests.support.signatures import (
    CURVES,
    OPENSSL_CURVES,
    Case,
    honest,
    multiple_of_g,
    oracle,
    sign,
)

HASHES = [
    *("sha1", "sha224", "sha256", "sha384", "sha512", "sha512_224", "sha512_256"),
    *("sha3_224", "sha3_256", "sha3_384", "sha3_512"),
]
USES_THAT_EARN_A_TABLE = 8
P256 = CURVES["P-256"]

each_curve = pytest.mark.parametrize("curve", CURVES)


def holds(verifier: sigfleet.Verifier, cases: list[Case]) -> list[bool]:
    verdicts = verifier.verify([case.record() for case in cases])
    # A refusal to read a case would pass for the arithmetic's "no".
    assert verdicts.counts["valid"] + verdicts.counts["invalid"] == len(cases)
    return verdicts.valid


@cache
def rare_cases(curve: str) -> dict[str, Case]:
    return constructions.constructed(CURVES[curve], Random(f"kernel {curve}"))


def wrong_verdicts(verifier: sigfleet.Verifier, curve: str, repeats: int) -> set[str]:
    cases = rare_cases(curve)
    names = list(cases) * repeats
    Random(repeats).shuffle(names)
    verdicts = holds(verifier, [cases[name] for name in names])
    pairs = zip(names, verdicts, strict=True)
    return {name for name, verdict in pairs if verdict != name.startswith("valid: ")}


def test_every_curve_of_the_kernel_is_tested():
    assert set(_kernel.CURVES) == set(CURVES)


@each_curve
@each_engine(NATIVE_ENGINES)
def test_constructed_cases_on_keys_without_tables(engine, curve):
    assert wrong_verdicts(sigfleet.Verifier(**engine.options, table_bytes=0), curve, 1) == set()


@each_curve
@each_engine(LANES_ENGINES)
def test_constructed_cases_on_keys_with_tables(engine, curve):
    verifier = sigfleet.Verifier(**engine.options)
    assert wrong_verdicts(verifier, curve, USES_THAT_EARN_A_TABLE) == set()
    # The tables are kept, and now meet a small batch.
    assert wrong_verdicts(verifier, curve, 1) == set()


@each_engine(LANES_ENGINES)
def test_constructed_cases_once_the_generator_has_its_largest_table(engine):
    verifier = sigfleet.Verifier(**engine.options)
    assert verifier.verify([Device("busy").carrying()] * 60_000)
    assert wrong_verdicts(verifier, "P-256", 1) == set()
    assert wrong_verdicts(verifier, "P-256", USES_THAT_EARN_A_TABLE) == set()


@each_engine(LANES_ENGINES)
def test_constructed_cases_each_alone_in_its_batch(engine):
    verifier = sigfleet.Verifier(**engine.options, table_bytes=0)
    for name, case in rare_cases("P-256").items():
        assert holds(verifier, [case]) == [name.startswith("valid: ")], name


@cache
def cases_under_every_hash(curve_name: str) -> list[Case]:
    curve, rng = CURVES[curve_name], Random(curve_name)
    secret = rng.randrange(1, curve.n)
    return [sign(curve, secret, rng.randrange(1, curve.n), rng.randbytes(70), h) for h in HASHES]


@each_engine()
def test_every_curve_and_hash_in_one_batch(engine):
    genuine = [case for curve in CURVES for case in cases_under_every_hash(curve)]
    truth = [(case, True) for case in genuine] + [(case.altered(), False) for case in genuine]
    truth += [(replace(case, message=None), True) for case in genuine]
    Random(1).shuffle(truth)
    cases, expected = zip(*truth, strict=True)
    assert holds(sigfleet.Verifier(**engine.options), list(cases)) == list(expected)


@pytest.mark.parametrize("curve", OPENSSL_CURVES)
def test_openssl_signatures_under_every_hash(curve):
    device = Device("signer", curve)
    records = [device.carrying(signed_with=name, hash=name) for name in HASHES]
    under_another_hash = [
        device.carrying(signed_with=name, hash="sha3_512") for name in HASHES[:-1]
    ]
    assert sigfleet.verify(records).counts["valid"] == len(records)
    assert sigfleet.verify(under_another_hash).counts["invalid"] == len(under_another_hash)


@cache
def honest_cases(curve: str, count: int, signers: int) -> list[Case]:
    return honest(CURVES[curve], count, signers, Random(count))


@pytest.mark.parametrize("table_bytes", [0, 1 << 30], ids=["no tables", "tables"])
@pytest.mark.parametrize("curve", ["P-192", "P-224", "P-256"])
@each_engine(LANES_ENGINES)
def test_partly_filled_vectors(engine, curve, table_bytes):
    verifier = sigfleet.Verifier(**engine.options, table_bytes=table_bytes)
    cases = honest_cases(curve, 50, 2)
    for count in range(len(cases), 0, -1):
        for bad in {0, count // 2, count - 1}:
            batch = [case.altered() if i == bad else case for i, case in enumerate(cases[:count])]
            assert holds(verifier, batch) == [i != bad for i in range(count)]


@each_curve
@settings(max_examples=12)
@given(data=st.data())
def test_any_damage_gets_the_oracles_verdict(curve, data):
    parameters = CURVES[curve]
    scalars = st.integers(1, parameters.n - 1)
    case = sign(parameters, data.draw(scalars), data.draw(scalars), data.draw(st.binary()))
    bit = 1 << data.draw(st.integers(0, parameters.n.bit_length() - 1))
    cases = [
        case,
        case.negated(),
        case.altered(),
        replace(case, r=case.r ^ bit),
        replace(case, s=case.s ^ bit),
        replace(case, r=case.s, s=case.r),
        replace(case, key=multiple_of_g(parameters, data.draw(scalars))),
    ]
    expected = list(map(oracle, cases))
    for engine in NATIVE_ENGINES:
        assert holds(kept_verifier(engine), cases) == expected, engine


@cache
def kept_verifier(engine) -> sigfleet.Verifier:
    return sigfleet.Verifier(**engine.options)


@cache
def troublesome_groups(curve_name: str) -> dict[str, list[Case]]:
    curve, rng = CURVES[curve_name], Random(curve_name)
    return {
        **constructions.degenerate_groups(curve, rng),
        "x(R) = r + n": constructions.wrapped_x_group(curve, rng),
        "points of the twist": constructions.twist_group(curve, rng),
        "another root": [*honest(curve, 1, 1, rng), constructions.other_root_case(curve, rng)],
        "forged with the secret": constructions.forged_with_secret(curve, rng),
        "forged from the public key": constructions.forged_from_public_key(curve, rng),
    }


@pytest.mark.parametrize("curve", ["P-192", "P-224", "P-256", "secp256k1"])
def test_degenerate_groups_and_forgeries_under_every_engine(curve):
    for name, group in troublesome_groups(curve).items():
        expected = list(map(oracle, group))
        assert not (name.startswith("forged") and any(expected))
        for engine in ENGINES:
            # The size that puts exactly these signatures in one equation.
            verifier = sigfleet.Verifier(**engine.options, group_size=len(group))
            assert holds(verifier, group) == expected, (name, engine)


@each_engine()
def test_a_recovery_id_never_changes_a_verdict(engine):
    cases = honest_cases("P-256", 6, 2)
    hints = [0, 1, 2, 3]
    records = [case.record() | {"recovery_id": hint} for hint in hints for case in cases]
    altered = [case.altered().record() | {"recovery_id": hint} for hint in hints for case in cases]
    verdicts = sigfleet.verify(records + altered, **engine.options)
    assert [each.verdict for each in verdicts] == ["valid"] * 24 + ["invalid"] * 24
