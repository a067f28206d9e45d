import psutil
import pytest

from sigfleet.common import settings
from sigfleet.common.memory import usable_memory
from sigfleet.common.settings import Settings

GIBIBYTE = 1 << 30


@pytest.mark.parametrize(
    ("memberships", "limits", "expected"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "5000"}, 5000),
        ("0::/job/step", {"job/step/memory.max": "4000", "memory.max": "5000"}, 4000),
        ("5:cpu:/a\n4:memory:/out/of:sight\n0::/", {"memory/memory.limit_in_bytes": "3000"}, 3000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": str(1 << 62)}, None),
        ("0::/job", {"other/memory.max": "5000"}, None),
        (None, {}, None),
    ],
)
def test_the_tightest_limit_counts(memberships, limits, expected, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (files | {"proc/self/cgroup": memberships} if memberships else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_memory(tmp_path) == (expected or psutil.virtual_memory().total)


def test_the_workers_of_a_host_share_a_quarter_of_its_memory_unless_told(monkeypatch):
    monkeypatch.setattr(settings, "usable_memory", lambda: 16 * GIBIBYTE)
    each = [Settings().table_bytes_in_use(workers) for workers in (1, 4, 32)]
    assert each == [GIBIBYTE, GIBIBYTE, GIBIBYTE // 8]
    assert Settings(table_bytes=9 * GIBIBYTE).table_bytes_in_use(32) == 9 * GIBIBYTE
    assert Settings(table_bytes=0).table_bytes_in_use(32) == 0
