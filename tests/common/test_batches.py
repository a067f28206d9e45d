from dataclasses import replace
from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from sigfleet.common.batches import Batch
from sigfleet.pipeline.sources.files import batch_of_lines
from tests.support.simulation import batch_of

TEXTS = st.lists(st.sampled_from([b"{}", b"x", b"\n", b"\r\n", b" \n"])).map(b"".join)


def numbered_records(batch: Batch) -> list[tuple[int, int, bytes]]:
    places = map(batch.place_of, range(batch.records))
    return [(index, line, batch.part(n, n + 1).data) for n, (index, _, line) in enumerate(places)]


def expected_records(text: bytes) -> list[tuple[int, int, bytes]]:
    records = [(number, row) for number, row in enumerate(text.splitlines(), 1) if row.strip()]
    return [(index, *each) for index, each in enumerate(records)]


@given(TEXTS, st.integers(1, 8))
def test_splitting_keeps_every_record_with_its_index_and_line(text, ways):
    batch = batch_of_lines(text, 5.0)
    parts = batch.split(ways)
    assert [each for part in parts for each in numbered_records(part)] == expected_records(text)
    assert len(parts) == min(ways, batch.records)
    assert all(part.now == 5.0 for part in parts)


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_joined_batches_keep_their_own_numbers(texts):
    joined = Batch.join([batch_of_lines(text, 0) for text in texts])
    assert numbered_records(joined) == [each for text in texts for each in expected_records(text)]


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6), st.integers(1, 8))
def test_records_keep_their_files_however_batches_are_joined_and_split(sizes, ways):
    starts = list(accumulate(sizes, initial=0))
    parts = [
        replace(batch_of(size, start), files=[(start, f"file {n}")])
        for n, (size, start) in enumerate(zip(sizes, starts, strict=False))
    ]
    whole = Batch.join(parts)
    pieces = whole.split(ways)
    files = [piece.place_of(n).file for piece in pieces for n in range(piece.records)]
    assert files == [f"file {n}" for n, size in enumerate(sizes) for _ in range(size)]
    assert Batch.join(pieces) == whole
