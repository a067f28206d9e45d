"""How much a run measures."""

from dataclasses import dataclass

from sigfleet.common.batches import DEFAULT_BATCH_SIZE


@dataclass(frozen=True)
class Size:
    """The numbers of rounds, keys and signatures in a run."""

    rounds: int = 7
    # For the rows that run the whole command, which take seconds each.
    command_rounds: int = 5
    keys: int = 1000
    large_fleet_keys: int = 100_000
    # The signatures in one sample: of OpenSSL, of keys with tables, of keys without, of a file.
    peer: int = 400
    warm: int = 4 * DEFAULT_BATCH_SIZE
    cold: int = DEFAULT_BATCH_SIZE
    records: int = 1_000_000


FULL = Size()
QUICK = Size(
    rounds=3,
    command_rounds=1,
    keys=100,
    large_fleet_keys=2000,
    peer=50,
    warm=4096,
    cold=512,
    records=20_000,
)
