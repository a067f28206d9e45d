"""Records and keyrings as a user would write them, signed by `cryptography`."""

import json
from collections.abc import Iterable
from pathlib import Path
from random import Random

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

import sigfleet
from tests.support.signatures import OPENSSL_CURVES

MEBIBYTE = 1 << 20


class Device:
    """Its name fixes its key and its signatures."""

    def __init__(self, name: str, curve: str = "P-256") -> None:
        self.name = name
        self.width = (OPENSSL_CURVES[curve].key_size + 7) // 8
        self.key = ec.derive_private_key(Random(name).getrandbits(190), OPENSSL_CURVES[curve])
        public = self.key.public_key()
        self.point = public.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.compressed = public.public_bytes(Encoding.X962, PublicFormat.CompressedPoint)
        self.spki = public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.pem = public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()

    def private_bytes(self, encoding: Encoding, form: PrivateFormat) -> bytes:
        return self.key.private_bytes(encoding, form, serialization.NoEncryption())

    def sign(self, message: bytes, hash: str = "sha256") -> bytes:
        algorithm = getattr(hashes, hash.upper())()
        return self.key.sign(message, ec.ECDSA(algorithm, deterministic_signing=True))

    def r_and_s(self, message: bytes, hash: str = "sha256") -> tuple[int, int]:
        return utils.decode_dss_signature(self.sign(message, hash))

    def entry(self, **changes: object) -> dict:
        return changed({"key_id": self.name, "public_key": self.point.hex()}, **changes)

    def named(self, text: str = "21.5", signed_with: str = "sha256", **changes: object) -> dict:
        """A genuine record that names its key."""
        signature = self.sign(text.encode(), signed_with).hex()
        return changed({"key_id": self.name, "message": text, "signature": signature}, **changes)

    def carrying(self, text: str = "21.5", signed_with: str = "sha256", **changes: object) -> dict:
        """A genuine record that carries its key."""
        record = self.named(text, signed_with, key_id=None, public_key=self.point.hex())
        return changed(record, **changes)


def changed(record: dict, **changes: object) -> dict:
    """A change to None removes the field."""
    return {name: value for name, value in (record | changes).items() if value is not None}


def line(record: dict | str | bytes) -> bytes:
    text = json.dumps(record) if isinstance(record, dict) else record
    return (text.encode() if isinstance(text, str) else text) + b"\n"


def lines(records: Iterable[dict | str | bytes]) -> bytes:
    return b"".join(map(line, records))


def write_lines(path: Path, records: Iterable[dict | str | bytes]) -> Path:
    path.write_bytes(lines(records))
    return path


def parse_lines(data: bytes | memoryview) -> list[dict]:
    return [json.loads(each) for each in bytes(data).splitlines()]


def mixed_traffic(count: int) -> tuple[list[dict | str], list[str]]:
    """Records that need no keyring, with ids from 0, and the verdict that each should get."""
    rng = Random(count)
    devices = [Device(f"device-{number}") for number in range(3)]
    truth = rng.choices(["valid", "invalid", "malformed", "untrusted"], [7, 1, 1, 1], k=count)
    changes = {
        "valid": {},
        "invalid": {"message": "altered"},
        "malformed": {"signature": "?"},
        "untrusted": {"public_key": None, "key_id": "stranger"},
    }
    records = [
        rng.choice(devices).carrying(f"reading {number}", id=number, **changes[verdict])
        for number, verdict in enumerate(truth)
    ]
    return records, truth


def verdict_for(
    record: dict | str | bytes, keys: object = None, **options: object
) -> sigfleet.Verdict:
    """The verdict of one record, read as a line of JSON."""
    (verdict,) = sigfleet.verify([line(record)], keys, **options)
    return verdict


def outcome(record: dict | str | bytes, keys: object = None, **options: object) -> str:
    """Either "valid", or the verdict and its reason, as in "invalid: bad_signature"."""
    verdict = verdict_for(record, keys, **options)
    return ": ".join(filter(None, [verdict.verdict, verdict.reason]))
