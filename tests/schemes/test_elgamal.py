"""Each forgery passes the arithmetic that lacks its guard, and fails in the scheme."""

import hashlib
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigfleet.experiments.schemes import elgamal_printed as printed
from sigfleet.experiments.schemes.elgamal_printed import Signed, Textbook
from sigfleet.schemes import screening
from sigfleet.schemes.elgamal import signatures
from sigfleet.schemes.elgamal.groups import PRIMES, group_named
from sigfleet.schemes.elgamal.powers import product_of_powers
from tests.support.commands import shell
from tests.support.schemes import Sender

BOOK = Textbook.like_sound()
P, Q = int(BOOK.p), int(BOOK.order)


def results(group):
    return Sender("elgamal").results(*(each.as_claim() for each in group))


@pytest.mark.parametrize("name", PRIMES)
def test_the_primes_are_those_of_openssl_and_the_generator_is_ours(name, tmp_path):
    make = f"openssl genpkey -genparam -algorithm DH -pkeyopt group:{name.replace('p', 'p_')}"
    prime_line = shell(f"{make} | openssl asn1parse", tmp_path).stdout.splitlines()[1]
    p, group = int(prime_line.rpartition(b":")[2], 16), group_named(name)
    assert (group.p, group.q) == (p, (p - 1) // 2)
    assert p.bit_length() >= 2048
    seed = b"sigfleet elgamal 1 generator\0" + p.to_bytes(group.width)
    assert group.g == pow(int.from_bytes(hashlib.shake_256(seed).digest(group.width + 32)), 2, p)


exponents = st.integers(0, 2**70) | st.sampled_from([0, 1, 2**64, 2**64 - 1])


@given(st.lists(st.tuples(st.integers(1, 2**61), exponents), max_size=5))
def test_a_product_of_powers_is_that_of_separate_powers(terms):
    expected = 1
    for base, exponent in terms:
        expected = expected * pow(base, exponent, 2**61 - 1) % (2**61 - 1)
    assert product_of_powers(terms, 2**61 - 1) == expected


@pytest.mark.parametrize("signers", ["aaaa", "abcd"])
def test_only_the_generator_and_the_keys_get_long_exponents(signers, monkeypatch):
    lengths = []

    def measured(terms, modulus):
        lengths.extend(exponent.bit_length() for _, exponent in terms)
        return product_of_powers(terms, modulus)

    monkeypatch.setattr(signatures, "product_of_powers", measured)
    claims = [Sender("elgamal", name=name).claims(n + 1)[n] for n, name in enumerate(signers)]
    outcome = Sender("elgamal").scheme.verify(claims)
    assert (outcome.results, outcome.groups, outcome.fallbacks) == ([True] * 4, 1, 0)
    assert sum(length > 129 for length in lengths) == 1 + len(set(signers))


def test_the_textbook_with_sha256_agrees_in_both_directions():
    assert results(printed.honest(BOOK, Random(0))) == [True, True]
    sender = Sender("elgamal")
    ((_, message, signature),) = sender.claims(1)
    r, s = int.from_bytes(signature[:256]), int.from_bytes(signature[256:])
    assert BOOK.holds(Signed(int.from_bytes(sender.key_body), message, r, s))


@pytest.mark.parametrize("forge", [printed.swapped, printed.from_public_key])
def test_errors_cancel_only_without_multipliers(forge, monkeypatch):
    group = forge(BOOK, Random(0))
    assert results(group) == [False, False]
    # Each equation is raised to z/s, so these multiply the equations as they stand.
    monkeypatch.setattr(screening, "draw_multipliers", lambda _: [each.s for each in group])
    assert results(group) == [True, True]


def test_an_r_outside_the_subgroup_fails_though_even_multipliers_would_hide_it(monkeypatch):
    group = printed.off_by_minus_one(BOOK, Random(0))
    assert BOOK.screens(group, [2, 4])
    monkeypatch.setattr(screening, "draw_multipliers", lambda count: [2, 4][:count])
    assert results(group) == [False, True]


@pytest.mark.parametrize("y", [0, 1, P - 1, P - 4, P, P + 4])
def test_a_key_outside_the_subgroup_is_refused(y):
    (result,) = results([printed.honest(BOOK, Random(0))[0]._replace(y=y)])
    assert result.startswith("bad_key: public_key is outside the subgroup")


def test_s_has_one_spelling():
    group = printed.shifted_by_q(BOOK, Random(0))
    assert all(BOOK.screens([each]) for each in group)
    assert results(group) == [False, False]


@pytest.mark.parametrize(("r", "s"), [(0, 5), (1, 5), (P, 5), (P + 4, 5), (4, 0), (4, Q)])
def test_numbers_out_of_range_reach_no_equation(r, s):
    scheme = Sender("elgamal").scheme
    assert scheme.decode(Signed(4, b"", r, s).as_claim()) is None
    assert scheme.decode(Signed(4, b"", 4, 5).as_claim())


def test_an_oversized_r_does_not_move_a_signature_to_another_message():
    group = printed.oversized_r(BOOK, Random(0))
    assert BOOK.screens(group)
    assert results(group)[0].startswith("bad_signature_encoding")


def test_the_forgery_for_the_generator_of_the_rfcs_fails():
    full_group = replace(BOOK, order=P - 1)
    group = printed.for_generator_two(full_group, Random(0))
    assert replace(full_group, g=2).screens(group)
    assert not full_group.screens(group)
    assert results(group) == [False]
