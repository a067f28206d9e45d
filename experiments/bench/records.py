"""Signatures as the JSON Lines that sigfleet reads."""

from sigfleet.experiments.bench.signer import Key, Signed


def carrying_key(curve: str, signed: Signed) -> str:
    """A record that needs no keyring. Its content may be any bytes."""
    content = "digest_hex" if signed.is_digest else "message_hex"
    return (
        f'{{"public_key":"{signed.key.hex()}","curve":"{curve}","hash":"{signed.hash}",'
        f'"{content}":"{signed.content.hex()}","signature":"{signed.signature.hex()}",'
        f'"recovery_id":{signed.hint}}}\n'
    )


def naming_key(id: str, key_id: str, signed: Signed) -> str:
    """As the gateway writes a reading, whose message is JSON without escapes."""
    message = signed.content.decode().replace('"', '\\"')
    return (
        f'{{"id":"{id}","key_id":"{key_id}","message":"{message}",'
        f'"signature":"{signed.signature.hex()}"}}\n'
    )


def keyring_entry(key_id: str, curve: str, key: Key) -> dict[str, str]:
    return {"key_id": key_id, "public_key": key.public.hex(), "curve": curve}
