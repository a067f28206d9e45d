"""The mklhs signer. It is not constant-time."""

from collections.abc import Mapping, Sequence

from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.interface import PrivateKey, Signer
from sigfleet.schemes.mklhs.groups import PublicKey
from sigfleet.schemes.mklhs.labels import DEFAULT_DECIMALS, DEFAULT_FIELD, Dataset
from sigfleet.schemes.mklhs.ledger import Ledger, default_path
from sigfleet.schemes.mklhs.readings import DEFAULT_TAG_FIELD, Layout, Reading

_SIMULATED_FIELD = "celsius"


class ReadingSigner(Signer):
    """Signs readings, each only after the ledger has stored its label."""

    def __init__(self, key: PrivateKey, layout: Layout, ledger: Ledger | None) -> None:
        self._public_key = PublicKey.of(key)
        self._secret = int.from_bytes(key.secret)
        self._layout = layout
        self._ledger = ledger

    def sign(self, messages: Sequence[bytes]) -> list[bytes]:
        readings = list(map(self._read, messages))
        if self._ledger:
            self._ledger.record((reading.label, reading.value) for reading in readings)
        return [reading.sign(self._secret) for reading in readings]

    def close(self) -> None:
        if self._ledger:
            self._ledger.close()

    def _read(self, message: bytes) -> Reading:
        try:
            return Reading.of(message, self._layout, self._public_key)
        except ValueError as error:
            raise SigfleetError(
                f"{error}; mklhs signs a JSON object with a number and a tag, as --value-field, "
                "--decimals and --tag-field describe"
            ) from None


def make_signer(key: PrivateKey, options: Mapping[str, str], is_simulated: bool) -> ReadingSigner:
    """A simulated sensor reports the temperature. Its key is no secret, so it keeps no ledger."""
    field = options.get("value-field", _SIMULATED_FIELD if is_simulated else DEFAULT_FIELD)
    try:
        decimals = int(options.get("decimals", DEFAULT_DECIMALS))
    except ValueError:
        raise SigfleetError("--decimals must be a whole number") from None
    try:
        dataset = Dataset(options.get("dataset", ""), field, decimals)
        layout = Layout(dataset, options.get("tag-field", DEFAULT_TAG_FIELD))
    except ValueError as error:
        raise SigfleetError(str(error)) from None
    if is_simulated:
        return ReadingSigner(key, layout, None)
    return ReadingSigner(key, layout, Ledger(options.get("labels") or default_path()))
