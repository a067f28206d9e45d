"""A fleet of sensors that signs millions of readings in seconds, far faster than the gateway."""

import itertools
from pathlib import Path
from random import Random

import msgspec

from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.curves import curve_named
from sigfleet.common.keyring import KeyringData
from sigfleet.experiments.bench.workloads import Workload
from sigfleet.experiments.recording import Recording
from sigfleet.experiments.signers.ecdsa import Signer
from sigfleet.experiments.signers.ed25519 import ED25519, EdwardsSigner
from sigfleet.experiments.signers.rsa import RSA, RsaSigner

SEED = 1
_NONCES = 1021
# As after some months in the field.
_FIRST_COUNTER = 100_000
_json_lines = msgspec.json.Encoder().encode_lines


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
        signer, rng = self._signer, self._signer.rng
        payload = _meter_payload if as_ocmf else _sensor_payload
        signatures, records = [], []
        senders = rng.choices(self._sensors, cum_weights=self._weights, k=count)
        for number, (name, key) in enumerate(senders, self._sent):
            celsius = 5 + 25 * rng.random()
            seq = self._counters[name] = self._counters.get(name, _FIRST_COUNTER) + 1
            message = payload(name, seq, celsius)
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


def _sensor_payload(name: str, seq: int, celsius: float) -> str:
    return f'{{"sensor":"{name}","seq":{seq},"celsius":{celsius:.2f},"rh":55}}'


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


def _any_signer(curve: str, nonces: int) -> Signer | EdwardsSigner | RsaSigner:
    if curve == ED25519:
        return EdwardsSigner(Random(SEED), nonces)
    return RsaSigner(Random(SEED)) if curve == RSA else ecdsa_signer(curve, nonces)


def ecdsa_signer(curve: str, nonces: int) -> Signer:
    # libsecp256k1 refuses a high s.
    return Signer(curve_named(curve), Random(SEED), nonces, low_s=curve == "secp256k1")
