"""The benchmark's inputs. Each generator gives one workload a round, and signs only on demand."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Self

import msgspec

from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE, Batch
from sigfleet.common.curves import curve_named
from sigfleet.common.keyring import KeyringData, make_reader
from sigfleet.common.settings import Settings
from sigfleet.experiments.bench import rare
from sigfleet.experiments.bench.other_signers import ED25519, RSA, EdwardsSigner, RsaSigner
from sigfleet.experiments.bench.signer import Key, Signed, Signer
from sigfleet.experiments.commands import Recording
from sigfleet.pipeline.sources.files import batches_in

_SEED, _NONCES = 1, 1021
# As after some months in the field.
_FIRST_COUNTER = 100_000
_json_lines = msgspec.json.Encoder().encode_lines


@dataclass(frozen=True)
class Size:
    """The numbers of rounds, keys and signatures in a run."""

    rounds: int = 7
    # For the rows that run the whole command, which take seconds each.
    command_rounds: int = 5
    keys: int = 1000
    large_fleet_keys: int = 100_000
    # The signatures in one sample: of OpenSSL, of keys with tables, of keys without, of a file.
    peer: int = 400
    warm: int = 2 * DEFAULT_BATCH_SIZE
    cold: int = 8192
    records: int = 1_000_000


@dataclass(frozen=True)
class Workload:
    """The signatures of one round, both as objects and as JSON Lines."""

    curve: str
    signatures: Sequence[Signed]
    lines: bytes
    # Without one, the records carry their keys.
    keyring: KeyringData | None = None
    batch_size: int = DEFAULT_BATCH_SIZE

    @classmethod
    def carrying_keys(
        cls, curve: str, signatures: Sequence[Signed], batch_size: int = DEFAULT_BATCH_SIZE
    ) -> Self:
        lines = "".join(carrying_key(curve, signed) for signed in signatures)
        return cls(curve, signatures, lines.encode(), None, batch_size)

    @cached_property
    def batches(self) -> list[Batch]:
        return list(batches_in(self.lines, "jsonl", Settings(), self.batch_size, now=0))

    @cached_property
    def parsed(self) -> list[_kernel.Parsed]:
        reader = make_reader(Settings(), self.keyring)
        return [reader.read_batch(batch, batch.now) for batch in self.batches]


def carrying_key(curve: str, signed: Signed) -> str:
    """A record that needs no keyring. Its content may be any bytes."""
    content = "digest_hex" if signed.is_digest else "message_hex"
    return (
        f'{{"public_key":"{signed.key.hex()}","curve":"{curve}","hash":"{signed.hash}",'
        f'"{content}":"{signed.content.hex()}","signature":"{signed.signature.hex()}",'
        f'"recovery_id":{signed.hint}}}\n'
    )


class Fleet:
    """Sensors in a keyring, with records like the gateway's. Sensor i sends at rate i^−skew."""

    def __init__(self, curve: str, sensors: int, invalid: float = 0, skew: float = 0) -> None:
        self._curve, self._signer, self._invalid = curve, _any_signer(curve, _NONCES), invalid
        keys = self._signer.keys(sensors)
        self._sensors = [(f"sensor-{i}", key) for i, key in enumerate(keys)]
        self._counters: dict[str, int] = {}
        self._weights = list(itertools.accumulate((i + 1) ** -skew for i in range(sensors)))
        entries = _json_lines(
            {
                "key_id": name,
                "public_key": key.public.hex(),
                "curve": curve if curve != RSA else None,
            }
            for name, key in self._sensors
        )
        self.keyring, self._sent = KeyringData("of the benchmark", entries), 0

    def send(self, count: int, *, as_ocmf: bool = False) -> Workload:
        signer, rng, signatures, records = self._signer, self._signer.rng, [], []
        senders = rng.choices(self._sensors, cum_weights=self._weights, k=count)
        for number, (name, key) in enumerate(senders, self._sent):
            celsius = 5 + 25 * rng.random()
            seq = self._counters[name] = self._counters.get(name, _FIRST_COUNTER) + 1
            message = f'{{"sensor":"{name}","seq":{seq},"celsius":{celsius:.2f},"rh":55}}'
            if as_ocmf:
                message = _meter_payload(name, seq, celsius)
            signed = signer.sign(key, message.encode())
            if rng.random() < self._invalid:
                tampered = (message[:-1] + " }").encode()
                signed = signed._replace(content=tampered, is_valid=False)
            signatures.append(signed)
            text, signature = signed.content.decode(), signed.signature.hex()
            records.append(
                f'OCMF|{text}|{{"SA":"ECDSA-secp256r1-SHA256","SD":"{signature}"}}\n'.encode()
                if as_ocmf
                else _json_lines(
                    [{"id": f"r{number}", "key_id": name, "message": text, "signature": signature}]
                )
            )
        self._sent += count
        return Workload(self._curve, signatures, b"".join(records), self.keyring)

    def record(self, count: int, folder: Path, *, as_ocmf: bool = False) -> Recording:
        recording = Recording.inside(folder)
        recording.keyring.write_bytes(self.keyring.data)
        with recording.readings.open("wb") as readings, recording.truth.open("wb") as truth:
            for sent in range(0, count, DEFAULT_BATCH_SIZE):
                first, size = self._sent, min(DEFAULT_BATCH_SIZE, count - sent)
                workload = self.send(size, as_ocmf=as_ocmf)
                readings.write(workload.lines)
                truth.write(
                    _json_lines(
                        {
                            "id": None if as_ocmf else f"r{number}",
                            "verdict": "valid" if each.is_valid else "invalid",
                        }
                        for number, each in enumerate(workload.signatures, first)
                    )
                )
        return recording


def _meter_payload(serial: str, page: int, energy: float) -> str:
    """The start and end of a charging session, which make a record of about 700 bytes."""
    readings = ",".join(
        f'{{"TM":"2030-01-31T{hour}:00:00,000+0100 S","TX":"{kind}","RV":{value:.3f},'
        '"RI":"1-b:1.8.0","RU":"kWh","RT":"AC","EF":"","ST":"G"}'
        for hour, kind, value in [(10, "B", page), (12, "E", page + energy)]
    )
    return (
        f'{{"FV":"1.0","GI":"Benchmark gateway","GS":"gateway-1","GV":"1.4.0","PG":"T{page}",'
        f'"MV":"Benchmark meters","MM":"Model 1","MS":"{serial}","MF":"1.0","IS":true,'
        '"IL":"VERIFIED","IF":["RFID_PLAIN","OCPP_RS_TLS"],"IT":"ISO14443","ID":"1F2D3A4F5506C7",'
        f'"RD":[{readings}]}}'
    )


def repeating(curve: str, keys: int, count: int, invalid: float = 0) -> Iterator[Workload]:
    yield from itertools.repeat(Fleet(curve, keys, invalid).send(count))


def zipf(keys: int, skew: float, count: int) -> Iterator[Workload]:
    """Always new traffic: if it were played again, its rare keys would become frequent."""
    yield from map(Fleet("P-256", keys, skew=skew).send, itertools.repeat(count))


def ordinary(signer: Signer, key: Key) -> Signed:
    return signer.sign(key, signer.rng.randbytes(64))


def never_seen(
    count: int,
    sign: Callable[[Signer, Key], Signed] = ordinary,
    *,
    curve: str = "P-256",
    uses: int = 1,
    batch_size: int = DEFAULT_BATCH_SIZE,
) -> Iterator[Workload]:
    """Each key signs in `uses` successive batches, and never again."""
    signer = _signer(curve, nonces=count)
    while True:
        keys = signer.keys(count // uses)
        signatures = [sign(signer, key) for key in keys * uses]
        yield Workload.carrying_keys(curve, signatures, min(batch_size, len(keys)))


def never_seen_ed25519(count: int) -> Iterator[Workload]:
    signer = EdwardsSigner(Random(_SEED), count)
    while True:
        signatures = [signer.sign(key, signer.rng.randbytes(64)) for key in signer.keys(count)]
        yield Workload.carrying_keys(ED25519, signatures)


def wrapped_x(count: int) -> Iterator[Workload]:
    signer = _signer("P-256", nonces=1)
    while True:
        yield Workload.carrying_keys("P-256", rare.wrapped_x(signer, count))


def one_signer(
    count: int, sign: Callable[[Signer, Key], Signed] = ordinary, secret: int | None = None
) -> Iterator[Workload]:
    signer = _signer("P-256", nonces=count)
    key = signer.key_of(secret or signer.scalar())
    signatures = [sign(signer, key) for _ in range(count)]
    yield from itertools.repeat(Workload.carrying_keys("P-256", signatures))


def _any_signer(curve: str, nonces: int) -> Signer | EdwardsSigner | RsaSigner:
    if curve == ED25519:
        return EdwardsSigner(Random(_SEED), nonces)
    return RsaSigner(Random(_SEED)) if curve == RSA else _signer(curve, nonces)


def _signer(curve: str, nonces: int) -> Signer:
    # libsecp256k1 refuses a high s.
    return Signer(curve_named(curve), Random(_SEED), nonces, low_s=curve == "secp256k1")
