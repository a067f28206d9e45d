"""A recording in which each reading carries its sensor's certificate."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

from sigfleet.experiments.recording import Recording


class Certified(NamedTuple):
    """The same file of readings under its keyring, and under an authority that has this CRL."""

    listed: Recording
    by_authority: Recording
    crl: Path


def with_certificates(recording: Recording) -> Certified:
    """For sensors on P-256. The certificates are in PEM, which is their longest form."""
    curve, now = ec.SECP256R1(), datetime.now(UTC)
    secret, issuer = ec.generate_private_key(curve), x509.Name.from_rfc4514_string("CN=authority")
    start, end = now - timedelta(days=1), now + timedelta(days=1)

    def issue(name: str, key: ec.EllipticCurvePublicKey, *, is_authority: bool = False) -> str:
        subject = x509.Name.from_rfc4514_string(f"CN={name}")
        certificate = (
            x509.CertificateBuilder(issuer, subject, key, x509.random_serial_number(), start, end)
            .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
            .sign(secret, hashes.SHA256())
        )
        return certificate.public_bytes(Encoding.PEM).decode()

    endings = {}
    for entry in map(json.loads, recording.keyring.read_text().splitlines()):
        key = ec.EllipticCurvePublicKey.from_encoded_point(
            curve, bytes.fromhex(entry["public_key"])
        )
        endings[entry["key_id"]] = f',"public_key":{json.dumps(issue(entry["key_id"], key))}}}\n'
    readings, ca, crl = map(recording.readings.with_name, ["certified.jsonl", "ca.pem", "ca.crl"])
    with recording.readings.open() as lines, readings.open("w") as longer:
        longer.writelines(line[:-2] + endings[json.loads(line)["key_id"]] for line in lines)
    ca.write_text(issue("authority", secret.public_key(), is_authority=True))
    revocations = x509.CertificateRevocationListBuilder(issuer, start, end)
    crl.write_bytes(revocations.sign(secret, hashes.SHA256()).public_bytes(Encoding.DER))
    listed = replace(recording, readings=readings)
    return Certified(listed, replace(listed, keyring=ca, keyring_flag="--ca"), crl)
