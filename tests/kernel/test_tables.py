"""Key tables: who earns one, and what happens when memory runs out."""

import pytest

from sigfleet import _kernel
from sigfleet.common.keyring import make_reader
from sigfleet.common.settings import Settings
from sigfleet.pipeline.sources.files import batch_of_lines
from tests.support.records import Device, lines

pytestmark = pytest.mark.parametrize("backend", _kernel.BACKENDS)


def use_key(verifier: _kernel.Verifier, name: str, times: int) -> None:
    device = Device(name)
    records = [device.carrying()] * (times - 1) + [device.carrying(message="altered")]
    parsed = make_reader(Settings(), None).read_batch(batch_of_lines(lines(records), 0), 0)
    assert verifier.verify(parsed, "lanes", 1)[0] == b"\1" * (times - 1) + b"\0"


def tables_built(verifier: _kernel.Verifier) -> int:
    return verifier.table_use()[1]


def test_only_a_key_that_repeats_earns_a_table(backend):
    verifier = _kernel.Verifier(backend, 1 << 30)
    use_key(verifier, "rare", 1)
    assert tables_built(verifier) == 0
    use_key(verifier, "busy", 2)
    assert tables_built(verifier) == 1
    use_key(verifier, "busy", 2)
    assert tables_built(verifier) == 1


def test_uses_add_up_over_batches(backend):
    verifier = _kernel.Verifier(backend, 1 << 30)
    memory = []
    for _ in range(70):
        use_key(verifier, "steady", 1)
        memory.append(verifier.table_use()[0])
    assert memory == sorted(memory)
    assert [memory.index(size) + 1 for size in sorted(set(memory))] == [1, 2, 8, 64]
    assert tables_built(verifier) == 1


def test_each_fixed_size_is_larger_than_the_last(backend):
    memory = []
    for size in range(_kernel.TABLE_SIZES):
        verifier = _kernel.Verifier(backend, 1 << 30, size)
        use_key(verifier, "any", 3)
        memory.append(verifier.table_use()[0])
    assert memory == sorted(set(memory))
    with pytest.raises(ValueError, match="no table has size"):
        _kernel.Verifier(backend, 1 << 30, _kernel.TABLE_SIZES)


def test_no_memory_means_no_tables(backend):
    verifier = _kernel.Verifier(backend, 0)
    use_key(verifier, "busy", 100)
    assert verifier.table_use() == (0, 0, 0)


def test_busier_keys_evict_others_within_the_limit(backend):
    ample = _kernel.Verifier(backend, 1 << 30)
    use_key(ample, "any", 2)
    limit = 2 * ample.table_use()[0]

    verifier = _kernel.Verifier(backend, limit)
    for number, name in enumerate("abcdeab"):
        use_key(verifier, name, 10 * 3**number)
        assert 0 < verifier.table_use()[0] <= limit
    _, built, evicted = verifier.table_use()
    assert (built, evicted) == (7, 5)
