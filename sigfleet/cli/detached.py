"""The options of `verify` and `explain` for one file with a signature beside it."""

from functools import partial

import click

from sigfleet import _kernel
from sigfleet.cli.declaring import given_options, option, refuse_section, together
from sigfleet.cli.options import refuse_standard_input_under_mpirun
from sigfleet.common.errors import SigfleetError
from sigfleet.common.reading import STANDARD_INPUT
from sigfleet.pipeline.sources.detached import Detached

_SECTION = "One signed file"
_FOR_RECORDS = {"--format", "--field", "--time-field", "--valid-out", "--rejected-out"}
_detached_option = partial(option, section=_SECTION)


class _Hashes(click.Choice[str]):
    """Takes the standards' spellings too, such as SHA-384."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return _kernel.hash_named(str(choice)) or str(choice)


detached_options = together(
    _detached_option(
        "--signature",
        metavar="FILE",
        help="Take the whole input as one message, with this signature: binary, as from openssl "
        "dgst -sign, or in hex or base64.",
    ),
    _detached_option(
        "--key-id",
        metavar="ID",
        help="The signer's name in the keyring, unless --keys is one key file.",
    ),
    _detached_option(
        "--hash",
        metavar="NAME",
        type=_Hashes(_kernel.HASHES),
        help="The hash.  [default: that of the key's entry, or sha256]",
    ),
)


def detached_from(
    inputs: tuple[str, ...], signature: str | None, key_id: str | None, hash: str | None
) -> Detached | None:
    if signature is None:
        refuse_section(_SECTION, lacking="--signature")
        return None
    given = {each.opts[-1] for each in given_options()}
    for flag in sorted(given & _FOR_RECORDS):
        raise SigfleetError(f"{flag} is for records, and with --signature the input is a message")
    if "--keys" not in given:
        raise SigfleetError("--signature needs --keys, with the signer's public key")
    if len(inputs) > 1:
        raise SigfleetError(f"--signature is that of one file, and {len(inputs)} are named")
    if inputs[0] == signature == STANDARD_INPUT:
        raise SigfleetError("only one of the message and --signature can be standard input")
    refuse_standard_input_under_mpirun([signature])
    return Detached(inputs[0], signature, key_id, hash)
