"""A folder of key files, each named by its key id, as a keyring."""

import json
import re
from pathlib import Path

from sigfleet.common.errors import explained
from sigfleet.common.unpacking import unpacked

# Only these are cut from a file's name, since an id such as 10.0.0.7 has dots of its own.
_ENDING = r"\.(pem|pub|public|der|crt|cer|cert|key|jwk|json|hex|b64|txt|bin|gz|zst)"
_KEY_FILE_ENDINGS = re.compile(rf"(?i)({_ENDING})+$")
# A key that was set aside, or an editor's copy of it, must not go on signing under a new id.
_SET_ASIDE = re.compile(
    rf"(?i){_ENDING}[^a-z]|[~#]$|\.(bak|backup|old|orig|rej|save|swp|tmp|disabled|revoked)$"
)


def read_key_folder(path: str, gzip_ratio: int) -> tuple[list[str], bytes]:
    """The names of its key files, and a line of JSON for each."""
    with explained(f"read the keyring {path}"):
        names = sorted(each.name for each in Path(path).iterdir() if not each.is_dir())
    files, entries = list(filter(_is_key_file, names)), []
    for name in files:
        with explained(f"read the key file {Path(path, name)}"):
            key = unpacked(Path(path, name).read_bytes(), gzip_ratio)
        entries.append(_entry(_KEY_FILE_ENDINGS.sub("", name), key))
    return files, "\n".join(entries).encode()


def _is_key_file(name: str) -> bool:
    name = re.sub(r"(?i)\.(gz|zst)$", "", name)  # As a rotation leaves it: a.pem.1.gz.
    is_set_aside = _SET_ASIDE.search(name) and not _KEY_FILE_ENDINGS.search(name)
    return not (name.startswith((".", "#")) or is_set_aside)


def _entry(key_id: str, key_file: bytes) -> str:
    try:
        text = key_file.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        text = key_file.hex()
    if re.match(r"\{(?!\s*0)", text):  # An array in C has braces too.
        # A JWK is an entry itself, so that its status and dates are read.
        return f'{{"key_id":{json.dumps(key_id)},{" ".join(text[1:].splitlines())}'
    return json.dumps({"key_id": key_id, "public_key": text})
