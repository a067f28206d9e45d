"""Charging meters' values and their containers, written from the formats' descriptions."""

import base64
import json
from xml.sax.saxutils import escape

from tests.support.envelopes import ocmf, raw_signature
from tests.support.records import Device


def b64(data: bytes | str) -> str:
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def reading(device: Device, kwh: int = 1, **style: object) -> str:
    return ocmf(device, json.dumps({"MS": device.name, "RD": [{"RV": kwh}]}, **style))


def forged(device: Device, **style: object) -> str:
    return reading(device, 1234, **style).replace("1234", "9999", 1)


def alfen(device: Device, data: bytes = bytes(82), signed: bytes = bytes(82)) -> str:
    parts = device.compressed, data, raw_signature(device, signed)
    return "AP;0;3;" + "".join(f"{base64.b32encode(part).decode()};" for part in parts)


def pcdf(device: Device) -> str:
    text = f"128.8.0(ST:260825162127)(RV:0011.903*kWh)(HW:5706)(DT:0)(PK:{device.point.hex()})"
    return f"{text}(SG:{device.sign(text.encode()).hex()})"


def edl(device: Device, data: bytes = bytes(320), signed: bytes = bytes(320)) -> str:
    children = {
        "publicKey": b64(device.point[1:]),
        "meterValueSignature": b64(raw_signature(device, signed) + b"\0\x48"),
        "signatureMethod": f"ECDSA{8 * device.width}SHA256",
        "encodingMethod": "EDL",
        "encodedMeterValue": b64(data),
    }
    inner = "".join(f"<{name}>{text}</{name}>" for name, text in children.items())
    return f'<?xml version="1.0"?><signedMeterValue>{inner}</signedMeterValue>'


def xml_value(record: str, key: str | None = None) -> str:
    carried = f"<publicKey>{key}</publicKey>" if key else ""
    return f'<value transactionId="7"><signedData>{escape(record)}</signedData>{carried}</value>'


def xml(*values: str, encoding: str = "UTF-8") -> str:
    root = '<values xmlns="http://transparenz.software/schema/2018/07">'
    return "\n".join([f'<?xml version="1.0" encoding="{encoding}"?>', root, *values, "</values>\n"])


def frame(*samples: dict, action: str = "MeterValues") -> str:
    return json.dumps([2, "m1", action, {"meterValue": [{"sampledValue": samples}]}])


def signed_16(value: object) -> dict:
    return {"format": "SignedData", "value": value}


def signed_201(record: str, key: str = "") -> dict:
    return {"value": 1.5, "signedMeterValue": {"signedMeterData": b64(record), "publicKey": key}}
