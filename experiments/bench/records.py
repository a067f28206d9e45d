"""Signatures as the JSON Lines that sigfleet reads."""

from sigfleet.experiments.bench.signer import Signed


def carrying_key(curve: str, signed: Signed) -> str:
    """A record that needs no keyring. Its content may be any bytes."""
    content = "digest_hex" if signed.is_digest else "message_hex"
    return (
        f'{{"public_key":"{signed.key.hex()}","curve":"{curve}","hash":"{signed.hash}",'
        f'"{content}":"{signed.content.hex()}","signature":"{signed.signature.hex()}",'
        f'"recovery_id":{signed.hint}}}\n'
    )
