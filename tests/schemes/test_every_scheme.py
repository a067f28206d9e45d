"""What holds for every scheme that signs plain bytes."""

import dataclasses
import sys
from functools import cache
from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigfleet.common.errors import SigfleetError
from sigfleet.common.extras import MissingExtraError
from sigfleet.schemes import registry
from sigfleet.schemes.framing import frame_private, frame_public
from sigfleet.schemes.interface import Claim, Malformed
from sigfleet.schemes.screening import draw_multipliers
from tests.support.schemes import PLAIN_SCHEMES, Sender, flipped, plain

every_scheme = pytest.mark.parametrize("name", PLAIN_SCHEMES)
# The larger ElGamal groups differ only in their primes, which have a test of their own.
VARIANTS = [
    (name, variant)
    for name in PLAIN_SCHEMES
    for variant in registry.scheme_named(name).variants
    if not variant.endswith(("3072", "4096"))
]


def fresh(name):
    """An instance that has cached nothing."""
    return import_module(f"sigfleet.schemes.{registry.SCHEMES[name].module}").scheme()


@cache
def genuine(name):
    """From two keys, of two variants."""
    second = {"elgamal": "modp2048"}.get(name, fresh(name).variants[1])
    return [*Sender(name).claims(3), *Sender(name, second, "b").claims(2)]


@pytest.mark.parametrize(("name", "variant"), VARIANTS)
def test_a_signature_holds_for_its_own_message_and_key_only(name, variant):
    sender, other = Sender(name, variant), Sender(name, variant, "b")
    one, two = sender.claims(2)
    assert sender.results(one, two) == [True, True]
    moved = one._replace(message=two.message), two._replace(key=other.key)
    assert sender.results(*moved) == [False, False]


@every_scheme
def test_a_seed_fixes_the_key(name):
    assert Sender(name).key == genuine(name)[0].key


CHANGES = {
    "none": lambda claim, _: claim,
    "message": lambda claim, at: claim._replace(message=flipped(claim.message, at)),
    "signature": lambda claim, at: claim._replace(signature=flipped(claim.signature, at)),
    "key": lambda claim, at: claim._replace(key=flipped(claim.key, at)),
    "cut": lambda claim, at: claim._replace(signature=claim.signature[: -1 - abs(at)]),
    "longer": lambda claim, at: claim._replace(signature=claim.signature + bytes(1 + abs(at))),
}
changes = st.just("none") | st.sampled_from(list(CHANGES))


@every_scheme
@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(0, 4), changes, st.integers(-99, 99)), min_size=2, max_size=6)
)
def test_batch_equals_single_and_both_equal_the_truth(name, picks):
    claims = [CHANGES[change](genuine(name)[which], at) for which, change, at in picks]
    together = plain(registry.verifying_scheme(name).verify(claims).results)
    assert together == [plain(fresh(name).verify([claim]).results)[0] for claim in claims]
    assert [result is True for result in together] == [change == "none" for _, change, _ in picks]


@every_scheme
def test_an_unfit_key_is_refused_by_name(name):
    sender, claim = Sender(name), genuine(name)[0]
    stranger = "elgamal" if name == "ktp" else "ktp"
    for key, cause in [
        (b"", f"is not a key of {name}"),
        (b"sfpk\1", "is cut short"),
        (b"sfpk\1\x09abc", "has a damaged header"),
        (frame_private(sender.private), "is a private key"),
        (b"sfpk\2" + sender.key[5:], "has format version 2"),
        (frame_public(stranger, sender.variant, sender.key_body), f"is a key of '{stranger}'"),
        (frame_public(name, "ffdhe1000000", sender.key_body), "which is not one of"),
        (sender.key[:-1], "bytes of"),
        (sender.key_with(bytes(100_000) + sender.key_body), "bytes of"),
    ]:
        with pytest.raises(Malformed, match=cause):
            sender.scheme.read_key(key)
        (result,) = sender.results(Claim(key, claim.message, claim.signature))
        assert result.startswith("bad_key: public_key ")


@every_scheme
def test_a_damaged_private_key_does_not_sign(name):
    sender = Sender(name)
    with pytest.raises(SigfleetError, match="the private key is damaged"):
        sender.scheme.signer(dataclasses.replace(sender.private, secret=sender.private.secret[1:]))


@pytest.mark.parametrize("name", ["elgamal", "ktp"])
def test_only_the_group_of_a_bad_signature_falls_back(name):
    scheme, claims = fresh(name), Sender(name).claims(7)
    outcome = scheme.verify(claims, group_size=3)
    assert (outcome.results, outcome.groups, outcome.fallbacks) == ([True] * 7, 2, 0)
    claims[4] = claims[4]._replace(message=b"altered")
    outcome = scheme.verify(claims, group_size=3)
    assert (outcome.results.count(True), outcome.results[4], outcome.fallbacks) == (6, False, 1)


@pytest.mark.parametrize("name", ["elgamal", "ktp"])
def test_a_generator_that_repeats_itself_repeats_no_nonce(name, monkeypatch):
    scheme, key = fresh(name), Sender(name).private
    monkeypatch.setattr("os.urandom", bytes)
    one, two = scheme.signer(key).sign([b"one", b"two"])
    assert one[:32] != two[:32]


def test_multipliers_are_long_and_never_repeat():
    multipliers = draw_multipliers(64) + draw_multipliers(64)
    assert len(set(multipliers)) == 128
    assert max(multipliers).bit_length() >= 128


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("merkle-falcon", "py_fn_dsa"),
        ("merkle-slhdsa", "pqcrypto"),
        ("merkle-mldsa", "cryptography.hazmat.primitives.asymmetric.mldsa"),
    ],
)
def test_a_missing_extra_gives_the_install_command(name, library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"sigfleet.schemes.{registry.SCHEMES[name].module}")
    with pytest.raises(MissingExtraError, match=r"pip install 'sigfleet\[pq\]'"):
        registry.scheme_named.__wrapped__(name)
