from hypothesis import given
from hypothesis import strategies as st

from sigfleet.common.batches import Batch, Reply
from sigfleet.pipeline.sources.files import batch_of_lines

TEXTS = st.lists(st.sampled_from([b"{}", b"x", b"\n", b"\r\n", b" \n"])).map(b"".join)


def numbered_records(batch: Batch) -> list[tuple[int, int, bytes]]:
    return [(*batch.place_of(n), batch.part(n, n + 1).data) for n in range(batch.records)]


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


def test_a_reply_splits_as_its_batches_were_joined():
    parts = [Reply(b"a\nb\n", b"\0\1"), Reply(b"", b""), Reply(b"c\n", b"\2")]
    assert Reply.join(parts).split([2, 0, 1]) == parts
