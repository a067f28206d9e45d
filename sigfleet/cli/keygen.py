"""`sigfleet keygen`"""

from pathlib import Path

import click

from sigfleet.cli.declaring import command, option
from sigfleet.cli.options import variant_option
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import STANDARD_OUTPUT, json_lines, refuse_overwriting, write_whole
from sigfleet.schemes.registry import ECDSA, SCHEMES, scheme_named


def checked_key_id(text: str) -> str:
    if not (text and text.isprintable()):
        raise SigfleetError(f"the key id {text!r} is not printable text; choose one with --key-id")
    return text


@command(example="sigfleet keygen -o sensor-7.pem >> keys.jsonl")
@option("-o", "--output", metavar="FILE", help="Write the private key here, with mode 0600.")
@option("--key-id", metavar="ID", help="The key's name in the keyring.  [default: the file's stem]")
@option(
    "--scheme",
    "name",
    type=click.Choice(list(SCHEMES)),
    help=f"The signature scheme.  [default: {ECDSA}]",
)
@variant_option
@option("--force", is_flag=True, help="Replace the file if it exists.")
@option("--from", "source", metavar="FILE", help="Make no key; print the entry of this one.")
def keygen(
    output: str | None,
    key_id: str | None,
    name: str | None,
    variant: str | None,
    force: bool,
    source: str | None,
) -> None:
    """Make a private key, and print its keyring entry."""
    from sigfleet.schemes.keyfiles import read_private_key, write_private_key

    if source and (output or name or variant or force):
        raise SigfleetError("--from makes no key, so it takes only --key-id")
    path = source or output
    if not path or path == STANDARD_OUTPUT:
        raise SigfleetError("name the private key's file with -o FILE; it is never printed")
    refuse_overwriting([path, STANDARD_OUTPUT])

    key = read_private_key(path) if source else scheme_named(name or ECDSA).generate(variant)
    scheme = scheme_named(key.scheme)
    entry = scheme.keyring_entry(checked_key_id(Path(path).stem if key_id is None else key_id), key)
    if not source:
        write_private_key(path, key, replace=force)
    write_whole(STANDARD_OUTPUT, json_lines([entry]))
    if scheme.caveat:
        click.echo(f"{scheme.name} is a research scheme: {scheme.caveat}.", err=True)
