"""`sigfleet sign`"""

from collections.abc import Mapping
from contextlib import closing

from sigfleet.cli.declaring import Option, command, number, option, whole_number
from sigfleet.cli.keygen import checked_key_id
from sigfleet.cli.options import files_argument, files_or_standard_input
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import STANDARD_OUTPUT, Output, refuse_overwriting
from sigfleet.common.settings import Settings
from sigfleet.schemes.registry import SCHEMES, scheme_named

_SCHEME_OPTIONS = {each.name: each for row in SCHEMES.values() for each in row.sign_options}
_MAX_DEADLINE_SECONDS = 24 * 60 * 60


@command(example="sigfleet sign readings.txt --key sensor-7.pem --key-id sensor-7")
@files_argument
@option("--key", "key_path", metavar="FILE", required=True, help="The private key.")
@option(
    "--key-id",
    metavar="ID",
    help="The key's name in the keyring. Without it, records carry the public key.",
)
@option("--whole", is_flag=True, help="Sign each file as one message, not each line.")
@option("-o", "--output", metavar="FILE", default=STANDARD_OUTPUT, help="Write records here.")
@option(
    "--batch-size",
    metavar="N",
    type=whole_number(1, 65535),
    help="Messages signed together: the size of a Merkle tree.  [default: 32 for those, else 1]",
)
@option(
    "--deadline",
    metavar="SECONDS",
    type=number(0, _MAX_DEADLINE_SECONDS),
    default=1.0,
    help="Sign a batch that is not full, once its first line has waited this long.",
)
@option(
    "--max-record-bytes",
    "record_bytes",
    metavar="N",
    type=whole_number(1, 1 << 30),
    default=Settings.record_bytes,
    help="Refuse to make a longer record.",
)
def sign(
    files: tuple[str, ...],
    key_path: str,
    key_id: str | None,
    whole: bool,
    output: str,
    batch_size: int | None,
    deadline: float,
    record_bytes: int,
    **scheme_options: str | None,
) -> None:
    """Sign lines or whole files, and write them as records.

    The key determines the scheme.
    """
    from sigfleet.schemes import keyfiles, signing

    paths = files_or_standard_input(files)
    key = keyfiles.read_private_key(key_path)
    scheme, options = scheme_named(key.scheme), _options_of(key.scheme, scheme_options)
    own_files = [text for name, text in options.items() if _SCHEME_OPTIONS[name].metavar == "FILE"]
    refuse_overwriting([*own_files, output], [key_path, *paths])
    if keyfiles.is_key_file(output):
        raise SigfleetError(f"cannot write {output}: it holds a private key")
    signing.check_inputs(paths, key_path)

    size = batch_size or scheme.batch_size
    batches = (
        signing.whole_files(paths, size, record_bytes)
        if whole
        else (
            each for path in paths for each in signing.lines_of(path, size, deadline, record_bytes)
        )
    )
    key_fields = scheme.keyring_entry(checked_key_id(key_id) if key_id else "", key)
    del key_fields["public_key" if key_id else "key_id"]
    is_empty = True
    with closing(scheme.signer(key, options)) as signer, closing(Output(output)) as records:
        for record in signing.signed_records(batches, signer, key_fields, record_bytes):
            records.write(record)
            is_empty = False
    if is_empty:
        raise SigfleetError("there are no lines to sign")


for _option in _SCHEME_OPTIONS.values():
    _owners = ", ".join(name for name, row in SCHEMES.items() if _option in row.sign_options)
    sign.params.append(
        Option(
            [f"--{_option.name}"],
            metavar=_option.metavar,
            help=_option.help,
            section=f"With a key of {_owners}",
        )
    )


def _options_of(scheme: str, parameters: Mapping[str, str | None]) -> dict[str, str]:
    given = {
        name: text
        for name in _SCHEME_OPTIONS
        if (text := parameters[name.replace("-", "_")]) is not None
    }
    for name in given.keys() - {each.name for each in SCHEMES[scheme].sign_options}:
        raise SigfleetError(f"--{name} does not apply to a key of {scheme}")
    return given
