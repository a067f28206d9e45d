import shutil

import pytest

from tests.support.system import require


@pytest.fixture
def system_mpiexec():
    """Debian's Open MPI, which is 4.1 on Debian 12."""
    path = shutil.which("mpiexec.openmpi")
    require(path, "Debian's openmpi-bin is not installed")
    return path
