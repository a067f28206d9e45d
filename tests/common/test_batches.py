from hypothesis import given
from hypothesis import strategies as st

from sigfleet.common.batches import Batch, Place


def numbered_records(batch: Batch) -> list[tuple[int, int, bytes]]:
    lines = enumerate(batch.data.split(b"\n"), batch.place.first_line)
    records = [(number, text) for number, text in lines if text.strip()]
    return [(index, *each) for index, each in enumerate(records, batch.place.first_index)]


@given(st.lists(st.sampled_from([b"{}", b"x", b"\n", b"\r\n", b" \n"])), st.integers(1, 8))
def test_splitting_keeps_every_record_with_its_index_and_line(pieces, ways):
    batch = Batch.cut(b"".join(pieces), 0, 1000, Place("file", 100, 200), 5.0)
    parts = batch.split(ways)
    assert [each for part in parts for each in numbered_records(part)] == numbered_records(batch)
    assert [part.records for part in parts] == [len(numbered_records(part)) for part in parts]
    assert len(parts) == min(ways, batch.records)
    assert all((part.place.file, part.now) == ("file", 5.0) for part in parts)
