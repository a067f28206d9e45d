import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sigfleet import _kernel
from tests.support.system import require

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    # A busy machine must not fail a test.
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Each takes minutes in one process. Begun last, it would leave the other processes idle.
LONGEST_FILES = {"test_packaging.py", "test_experiment_command.py", "test_vectors.py"}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


def pytest_terminal_summary(terminalreporter):
    if "ifma" not in _kernel.BACKENDS:
        terminalreporter.write_line(
            "NOTE: this CPU has no AVX-512 IFMA; only test_emulated_ifma.py tests that backend."
        )


@pytest.fixture(scope="session")
def vectors():
    """The folder of public test data."""
    folder = os.environ.get("SIGFLEET_VECTORS")
    require(folder, "SIGFLEET_VECTORS does not name the folder of public test vectors")
    assert (Path(folder) / "records").is_dir(), f"there are no test vectors in {folder}"
    return Path(folder)
