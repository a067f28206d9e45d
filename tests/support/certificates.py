"""A small PKI made with `cryptography`, and `openssl verify` as the oracle of its chains."""

import base64
import itertools
import re
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding

from tests.support.commands import run
from tests.support.records import Device
from tests.support.system import require

_USES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)
_serials = itertools.count(1000)


def year(number: int) -> datetime:
    return datetime(number, 1, 1, tzinfo=UTC)


def usage(*uses: str) -> x509.KeyUsage:
    return x509.KeyUsage(*(use in uses for use in _USES))


@dataclass(frozen=True)
class Holder:
    """A key and its certificate."""

    device: Device
    certificate: x509.Certificate
    issuer: "Holder | None"

    @property
    def pem(self) -> bytes:
        return self.certificate.public_bytes(Encoding.PEM)

    @property
    def der(self) -> bytes:
        return self.certificate.public_bytes(Encoding.DER)

    @property
    def chain(self) -> list["Holder"]:
        """Without its root, unless it is one."""
        return [self, *(self.issuer.chain if self.issuer and self.issuer.issuer else [])]

    @property
    def x5c(self) -> list[str]:
        return [base64.b64encode(each.der).decode() for each in self.chain]

    def record(self, **changes: object) -> dict:
        """A genuine one that carries the chain."""
        return self.device.carrying(**{"public_key": pem_of(self.chain).decode(), **changes})

    def crl(self, *revoked: "Holder", years=(2020, 2099), extensions=(), of_entries=()) -> bytes:
        """In PEM. Its `extensions`, and those `of_entries`, are critical."""
        start, end = map(year, years)
        builder = x509.CertificateRevocationListBuilder(self.certificate.subject, start, end)
        for each in revoked:
            entry = x509.RevokedCertificateBuilder(each.certificate.serial_number, start)
            for extension in of_entries:
                entry = entry.add_extension(extension, critical=True)
            builder = builder.add_revoked_certificate(entry.build())
        for each in extensions:
            builder = builder.add_extension(each, critical=True)
        return builder.sign(self.device.key, hashes.SHA256()).public_bytes(Encoding.PEM)


def holder(
    name: str,
    issuer: Holder | None,
    *extensions: x509.ExtensionType,
    years: tuple[int, int] = (2020, 2099),
    device: Device | None = None,
    serial: int | None = None,
) -> Holder:
    """`name` is a common name, or a whole subject. Only key identifiers are not critical."""
    device = device or Device(name)
    subject = x509.Name.from_rfc4514_string(name if "=" in name else f"CN={name}")
    by, signer = (issuer.certificate.subject, issuer.device) if issuer else (subject, device)
    builder = x509.CertificateBuilder(
        by, subject, device.key.public_key(), serial or next(_serials), *map(year, years)
    )
    for each in extensions:
        is_identifier = isinstance(each, x509.SubjectKeyIdentifier | x509.AuthorityKeyIdentifier)
        builder = builder.add_extension(each, critical=not is_identifier)
    return Holder(device, builder.sign(signer.key, hashes.SHA256()), issuer)


def authority(
    name: str,
    issuer: Holder | None = None,
    *extensions: x509.ExtensionType,
    depth: int | None = None,
    uses: tuple[str, ...] = ("key_cert_sign", "crl_sign"),
    **options: object,
) -> Holder:
    constraints = x509.BasicConstraints(ca=True, path_length=depth)
    return holder(name, issuer, constraints, usage(*uses), *extensions, **options)


def pem_of(holders: list[Holder]) -> bytes:
    return b"".join(each.pem for each in holders)


def openssl_error(
    folder: Path, device: Holder, trusted: list[Holder], crls: list[bytes], *flags: object
) -> int:
    """The number of the first fault that `openssl verify` finds, or 0."""
    require(shutil.which("openssl"), "openssl is not installed")
    command = ["openssl", "verify", "-no-CApath", "-no-CAstore", *flags]
    files = {"-CAfile": pem_of(trusted), "-untrusted": pem_of(device.chain[1:])}
    for flag, data in (files | {"-CRLfile": b"".join(crls)}).items():
        if data:
            (folder / flag).write_bytes(data)
            command += [flag, folder / flag]
    ended = run(*command, *["-crl_check_all"] * bool(crls), input=device.pem)
    return ended.status and int(re.search(r"error (\d+) at", ended.stderr)[1])
