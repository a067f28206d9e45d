"""How much a run measures."""

from dataclasses import dataclass

from sigfleet.common.batches import DEFAULT_BATCH_SIZE


@dataclass(frozen=True)
class Size:
    """The numbers of rounds, keys and signatures in a run."""

    rounds: int
    # For the rows that run the whole command, which take seconds each.
    command_rounds: int
    keys: int
    large_fleet_keys: int
    # The signatures in one sample: of OpenSSL, of keys with tables, of keys without, of a file.
    peer: int
    warm: int
    cold: int
    records: int


FULL = Size(
    rounds=7,
    command_rounds=5,
    keys=1000,
    large_fleet_keys=100_000,
    peer=400,
    warm=4 * DEFAULT_BATCH_SIZE,
    cold=DEFAULT_BATCH_SIZE,
    records=1_000_000,
)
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
