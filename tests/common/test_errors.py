import resource
import threading

import pytest

from sigfleet.common.errors import describe


@pytest.fixture
def no_memory_for_a_thread():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (1 << 40, before[1]))
    threading.stack_size(1 << 41)
    yield
    threading.stack_size(0)
    resource.setrlimit(resource.RLIMIT_AS, before)


def test_a_limit_on_address_space_is_named_and_is_no_internal_error(no_memory_for_a_thread):
    with pytest.raises(RuntimeError) as refusal:
        threading.Thread().start()
    assert describe(refusal.value).startswith("cannot start a thread")
    for error in (refusal.value, MemoryError()):
        assert "`ulimit -v` allows a process only 1,048,576 MiB" in describe(error)
