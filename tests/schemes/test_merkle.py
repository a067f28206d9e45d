"""The tree, its proofs and the cache of roots."""

from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric import mldsa

from sigfleet.schemes.interface import Claim
from sigfleet.schemes.merkle import tree
from sigfleet.schemes.merkle.batches import Merkle
from sigfleet.schemes.merkle.ecdsa import EcdsaBase
from sigfleet.schemes.merkle.roots import VerifiedRoots
from tests.support.schemes import Sender, flipped


@pytest.fixture
def sender():
    return Sender("merkle-ecdsa")


def root_as_documented(tree_id, salts, messages):
    """From the top down, unlike the code under test."""

    def node(level, j):
        if level == 0 and j >= len(messages):
            return bytes(len(tree_id))
        if level == 0:
            rest = b"\0" + j.to_bytes(2) + salts[j] + messages[j]
        else:
            children = node(level - 1, 2 * j) + node(level - 1, 2 * j + 1)
            rest = bytes([1, level]) + j.to_bytes(2) + children
        return sha256(tree_id + rest).digest()[: len(tree_id)]

    return node(next(h for h in range(17) if 2**h >= len(messages)), 0)


@pytest.mark.parametrize(("variant", "width"), [("ML-DSA-44", 16), ("ML-DSA-44-n32", 32)])
@pytest.mark.parametrize("size", [1, 2, 5, 32])
def test_the_base_signature_covers_the_documented_bytes(variant, width, size):
    keys, messages, signatures = zip(*Sender("merkle-mldsa", variant).claims(size), strict=True)
    label = f"merkle-mldsa/{variant}".encode()
    assert keys[0][:-1312] == b"sfpk\1" + bytes([len(label)]) + label
    tree_id = signatures[0][:width]
    for index, signature in enumerate(signatures):
        assert signature[: width + 4] == tree_id + size.to_bytes(2) + index.to_bytes(2)
    salts = [signature[width + 4 : 2 * width + 4] for signature in signatures]
    root = root_as_documented(tree_id, salts, messages)
    signed = b"sigfleet merkle 1\0" + bytes([width]) + tree_id + size.to_bytes(2) + root
    mldsa.MLDSA44PublicKey.from_public_bytes(keys[0][-1312:]).verify(signatures[0][-2420:], signed)


def test_every_path_of_every_small_tree_verifies(sender):
    for size in range(1, 71):
        assert sender.results(*sender.claims(size)) == [True] * size


def test_more_messages_than_a_tree_holds_make_several(sender, monkeypatch):
    monkeypatch.setattr(tree, "MAX_LEAVES", 4)
    claims = sender.claims(9)
    assert [claim.signature[17] for claim in claims] == [4] * 8 + [1]
    assert sender.results(*claims) == [True] * 9


@pytest.mark.parametrize(
    ("name", "variant", "size", "length"),
    [
        ("merkle-ecdsa", "P-256", 32, 64 + 116),
        ("merkle-mldsa", "ML-DSA-44", 32, 2420 + 116),
        ("merkle-falcon", "Falcon-512", 16, 766),
        ("merkle-slhdsa", "SLH-DSA-SHA2-128f", 16, 17188),
        # Level 5 has long nodes without being asked.
        ("merkle-mldsa", "ML-DSA-87", 32, 4627 + 228),
        ("merkle-falcon", "Falcon-1024", 32, 1280 + 228),
    ],
)
def test_sizes(name, variant, size, length):
    assert {len(claim.signature) for claim in Sender(name, variant).claims(size)} == {length}


def test_every_byte_counts_even_when_the_root_is_cached(sender):
    # A size of 7 becomes 6: the same height, so only the signed size tells them apart.
    claim = sender.claims(7)[2]
    positions = range(len(claim.signature))
    altered = [claim._replace(signature=flipped(claim.signature, at)) for at in positions]
    results = sender.results(claim, *altered)
    assert (results[0], results.count(True)) == (True, 1)


def test_a_cached_root_does_not_serve_another_key(sender):
    (claim,) = sender.claims(1)
    stranger = Sender("merkle-ecdsa", name="b")
    assert sender.results(claim, claim._replace(key=stranger.key)) == [True, False]


def test_a_root_that_failed_is_not_cached(sender):
    forged = sender.claims(1)[0]._replace(message=b"altered")
    assert sender.results(forged, forged) == [False, False]


def test_a_retired_key_costs_one_base_verification_a_tree(sender):
    old = Sender("merkle-ecdsa", name="old").key
    claims = [each for claim in sender.claims(8) for each in (claim._replace(key=old), claim)]
    outcome = Merkle("merkle-ecdsa", [EcdsaBase("P-256")]).verify(claims)
    assert (outcome.results, outcome.groups) == ([False, True] * 8, 2)


def test_a_damaged_copy_does_not_condemn_its_tree(sender):
    first, second = sender.claims(2)
    damaged = first._replace(signature=flipped(first.signature, -1))
    outcome = Merkle("merkle-ecdsa", [EcdsaBase("P-256")]).verify([damaged, first, second])
    assert outcome.results == [False, True, True]


def test_the_node_size_is_the_keys(sender):
    long_nodes = Sender("merkle-ecdsa", "P-256-n32")
    assert long_nodes.key_body == sender.key_body
    (result,) = sender.results(sender.claims(1)[0]._replace(key=long_nodes.key))
    assert result.startswith("bad_signature_encoding")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s[:18] + b"\0\5" + s[20:], "has index 5 in a tree of 5"),
        (lambda s: s[:16] + bytes(4) + s[20:], "has index 0 in a tree of 0"),
        (lambda s: s[:36] + s[52:], "is 16 bytes too short for a tree of 5"),
        (lambda s: s[:36] + bytes(16) + s[36:], "is 16 bytes too long for a tree of 5"),
        (lambda s: s + bytes(500_000), "is 500000 bytes too long for a tree of 5"),
        (lambda s: s[:99], "is too short for a proof and a base signature"),
    ],
)
def test_a_bad_proof_is_named_and_costs_no_base_verification(change, cause, sender):
    claim = sender.claims(5)[1]
    outcome = sender.scheme.verify([claim._replace(signature=change(claim.signature))])
    fault = outcome.results[0]
    assert (fault.reason, fault.detail) == ("bad_signature_encoding", f"signature {cause}")
    assert outcome.groups == 0


def test_ids_and_salts_are_fresh_for_the_same_messages(sender):
    signers = [sender.scheme.signer(sender.private) for _ in range(2)]
    signatures = [each for signer in signers * 2 for each in signer.sign([b"same"] * 3)]
    assert len({signature[:16] for signature in signatures}) == 4
    assert len({signature[20:36] for signature in signatures}) == 12


def test_a_tree_costs_one_base_verification_while_it_is_remembered(sender):
    cache_for_two = VerifiedRoots(1200)
    scheme = Merkle("merkle-ecdsa", [EcdsaBase("P-256")], cache_for_two)
    a, b, c = (sender.claims(4) for _ in range(3))
    outcomes = [scheme.verify(claims) for claims in (a, b, a, c, b, a)]
    assert [outcome.groups for outcome in outcomes] == [1, 1, 0, 1, 0, 1]
    assert all(outcome.results == [True] * 4 for outcome in outcomes)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("merkle-ecdsa", lambda body: flipped(body, -1)),
        ("merkle-ecdsa", lambda body: bytes([6 + body[-1] % 2]) + body[1:]),
        ("merkle-falcon", lambda body: flipped(body, 0)),
        ("merkle-falcon", lambda body: body[:-4] + b"\xff" * 4),
    ],
    ids=["off the curve", "hybrid form", "header", "coefficient"],
)
def test_an_unsound_base_key_is_refused(name, change):
    sender = Sender(name)
    (result,) = sender.results(Claim(sender.key_with(change(sender.key_body)), b"", b""))
    assert result == f"bad_key: public_key is not a key of {sender.variant}"
