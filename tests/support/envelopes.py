"""JWKs, certificates, OCMF, JWS and COSE, written from their specifications."""

import base64
import json
from datetime import datetime

import cbor2
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests.support.records import Device, changed


def b64url(data: bytes | dict) -> str:
    data = json.dumps(data).encode() if isinstance(data, dict) else data
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def raw_signature(device: Device, message: bytes, hash: str = "sha256") -> bytes:
    return b"".join(number.to_bytes(device.width) for number in device.r_and_s(message, hash))


def jwk(device: Device, **changes: object) -> dict:
    x, y = device.point[1 : 1 + device.width], device.point[1 + device.width :]
    curve = {"secp256r1": "P-256", "secp384r1": "P-384", "secp521r1": "P-521"}
    name = curve.get(device.key.curve.name, device.key.curve.name)
    return changed({"kty": "EC", "crv": name, "x": b64url(x), "y": b64url(y)}, **changes)


def certificate(device: Device, issuer: Device) -> x509.Certificate:
    """Long expired, since nothing of it but the key is to count."""
    subject, by = (x509.Name.from_rfc4514_string(f"CN={each.name}") for each in (device, issuer))
    dates = datetime(2001, 1, 1), datetime(2002, 1, 1)
    builder = x509.CertificateBuilder(by, subject, device.key.public_key(), 7, *dates)
    return builder.sign(issuer.key, hashes.SHA256())


def ocmf(device: Device, payload: str | None = None, **section: object) -> str:
    payload = payload or f'{{"MS":"{device.name}","RD":[{{"RV":0.00}}]}}'
    signature = changed({"SD": device.sign(payload.encode()).hex()}, **section)
    return f"OCMF|{payload}|{json.dumps(signature)}"


def jws_signature(device: Device, written: str, hash: str = "sha256", **header: object) -> dict:
    protected = b64url(changed({"alg": "ES256", "kid": device.name}, **header))
    signature = raw_signature(device, f"{protected}.{written}".encode(), hash)
    return {"protected": protected, "signature": b64url(signature)}


def compact_jws(device: Device, payload: bytes = b"21.5", **header: object) -> str:
    parts = jws_signature(device, b64url(payload), **header)
    return f"{parts['protected']}.{b64url(payload)}.{parts['signature']}"


def cose_sign1(
    device: Device,
    protected: dict | bytes | None = None,
    unprotected: dict | None = None,
    payload: bytes = b"21.5",
    hash: str = "sha256",
) -> list:
    """Its four items, to be tagged and encoded by `cose`."""
    bucket = protected if isinstance(protected, bytes) else cbor2.dumps(protected or {1: -7})
    signature = raw_signature(device, cbor2.dumps(["Signature1", bucket, b"", payload]), hash)
    return [bucket, {4: device.name.encode(), **(unprotected or {})}, payload, signature]


def cose_sign(devices: list[Device], payload: bytes = b"21.5") -> list:
    body, own = cbor2.dumps({3: 0}), cbor2.dumps({1: -7})
    signed = cbor2.dumps(["Signature", body, own, b"", payload])
    signers = [[own, {4: each.name.encode()}, raw_signature(each, signed)] for each in devices]
    return [body, {}, payload, signers]


def cose(items: list, *tags: int) -> bytes:
    for tag in reversed(tags):
        items = cbor2.CBORTag(tag, items)
    return cbor2.dumps(items)
