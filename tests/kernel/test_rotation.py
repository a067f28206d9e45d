"""Many keys under one id cost bounded memory, and the order of trying them never shows."""

from random import Random

import pytest

import sigfleet
from sigfleet import _kernel
from sigfleet.common.settings import Settings
from sigfleet.pipeline.sources.files import batch_of_lines
from tests.support.envelopes import raw_signature
from tests.support.records import Device, lines

DAYS = [Device(f"day-{number}") for number in range(100)]
KEYS = [day.entry(key_id="meter") for day in DAYS]


def rounds(reader, records, **options):
    """The size of each round, and each record's reason."""
    parsed = reader.read_batch(batch_of_lines(lines(records), 0), 0, **options)
    verifier, sizes, verdicts = _kernel.Verifier(_kernel.BACKENDS[0], 0), [], None
    while verdicts is None:
        holds = verifier.verify(parsed, "lanes", 1)[0]
        sizes.append(len(holds))
        verdicts = parsed.verdicts(holds, [], verifier)
    return sizes, [_kernel.REASONS[reason][1] for reason in verdicts.reasons]


@pytest.fixture
def reader():
    return _kernel.Reader(Settings().kernel_options(), [("keys", lines(KEYS))])


def test_no_round_grows_with_records_times_keys(reader):
    sizes, reasons = rounds(reader, [DAYS[0].named(key_id="meter", message="99.9")] * 100)
    assert reasons == ["bad_signature"] * 100
    assert max(sizes) < 4096 + len(KEYS) < sum(sizes)


def test_the_key_that_last_succeeded_is_tried_first(reader):
    records = [DAYS[70].named(key_id="meter")] * 500
    sizes, reasons = rounds(reader, records)
    assert reasons == [""] * 500
    assert sum(sizes) < 4096 + len(KEYS) + 2 * 500
    assert rounds(reader, records) == ([500], reasons)


def test_a_caller_can_have_every_key_at_once(reader):
    assert rounds(reader, [DAYS[70].named(key_id="meter")], all_keys=True) == ([len(KEYS)], [""])


def test_verdicts_do_not_depend_on_what_came_before():
    wide, revoked, unknown = Device("wide", "P-384"), Device("revoked"), Device("unknown")
    keys = [
        *KEYS[:8],
        wide.entry(key_id="meter"),
        revoked.entry(key_id="meter", status="revoked"),
        DAYS[3].entry(key_id="alias", hash="sha384"),
        DAYS[3].entry(key_id="zebra"),
    ]
    fixed_width = raw_signature(wide, b"21.5").hex()
    cases = [
        *((day.named(key_id="meter"), ("meter", None)) for day in DAYS[:8]),
        (wide.named(key_id="meter", signature=fixed_width), ("meter", None)),
        (revoked.named(key_id="meter"), ("meter", "revoked_key")),
        (unknown.named(key_id="meter"), ("meter", "bad_signature")),
        (DAYS[0].named(key_id="meter", signature="00"), ("meter", "bad_signature_encoding")),
        (DAYS[3].carrying(signed_with="sha384"), ("alias", None)),
        (DAYS[3].carrying(), ("meter", None)),
    ]
    rng, verifier = Random(365), sigfleet.Verifier(keys)
    for _ in range(40):
        records, expected = zip(*rng.choices(cases, k=rng.randint(1, 20)), strict=True)
        assert tuple((each.key_id, each.reason) for each in verifier.verify(records)) == expected
