"""The mklhs signer. It is not constant-time."""

from collections.abc import Mapping, Sequence

from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.interface import PrivateKey, Signer
from sigfleet.schemes.mklhs.groups import PublicKey
from sigfleet.schemes.mklhs.labels import DEFAULT_DECIMALS, DEFAULT_FIELD, Dataset
from sigfleet.schemes.mklhs.ledger import Ledger, default_path
from sigfleet.schemes.mklhs.readings import DEFAULT_TAG_FIELD, Layout, Reading

_SIMULATED_FIELD = "celsius"


def make_signer(key: PrivateKey, options: Mapping[str, str], is_simulated: bool) -> Signer:
    """Signs readings, each only after the ledger has stored its label.

    A simulated sensor reports the temperature. Its key is no secret, so it keeps no ledger.
    """
    layout, public_key = _layout(options, is_simulated), PublicKey.of(key)
    ledger = None if is_simulated else Ledger(options.get("labels") or default_path())

    def sign(messages: Sequence[bytes]) -> list[bytes]:
        try:
            readings = [Reading.of(message, layout, public_key) for message in messages]
        except ValueError as error:
            raise SigfleetError(
                f"{error}; mklhs signs a JSON object with a number and a tag, as --value-field, "
                "--decimals and --tag-field describe"
            ) from None
        if ledger:
            ledger.record((reading.label, reading.value) for reading in readings)
        return [reading.sign(int.from_bytes(key.secret)) for reading in readings]

    return Signer(sign, close=ledger.close) if ledger else Signer(sign)


def _layout(options: Mapping[str, str], is_simulated: bool) -> Layout:
    field = options.get("value-field", _SIMULATED_FIELD if is_simulated else DEFAULT_FIELD)
    try:
        decimals = int(options.get("decimals", DEFAULT_DECIMALS))
    except ValueError:
        raise SigfleetError("--decimals must be a whole number") from None
    try:
        dataset = Dataset(options.get("dataset", ""), field, decimals)
        return Layout(dataset, options.get("tag-field", DEFAULT_TAG_FIELD))
    except ValueError as error:
        raise SigfleetError(str(error)) from None
