"""Tokens and passwords, which are kept in files so that no command line shows them."""

from pathlib import Path

from sigfleet.common.errors import SigfleetError, explained


def read_secret(path: str, what: str) -> bytes:
    """Reads a file of one line, without the line end and byte-order mark that editors add."""
    with explained(f"read the {what} file {path}"), Path(path).open("rb") as file:
        secret = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
    if not secret.strip() or b"\n" in secret:
        raise SigfleetError(f"the {what} file {path} must hold one line, with the {what}")
    return secret


def read_token(path: str) -> bytes:
    token = read_secret(path, "token").strip()
    if len(token) > 4096 or not all(0x20 <= byte < 0x7F for byte in token):
        raise SigfleetError(f"the token in {path} must be printable ASCII, 4,096 bytes at most")
    return token
