"""What a rank learns from its environment, and sets there, without loading MPI."""

import os
from typing import NamedTuple

# The variables that hold the rank and the size: Open MPI's, MPICH's, and those of Slurm's srun.
_VARIABLES = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
]


class Launched(NamedTuple):
    rank: int
    size: int


def launched() -> Launched | None:
    for rank_name, size_name in _VARIABLES:
        rank, size = os.environ.get(rank_name, ""), os.environ.get(size_name, "")
        if rank.isdecimal() and size.isdecimal():
            # A shell that srun started is no rank, though it looks like a world of one.
            is_shell = rank_name.startswith("SLURM") and int(size) == 1
            return None if is_shell else Launched(int(rank), int(size))
    return None


def keep_memory_beside(address: str) -> None:
    """For a rank, before it loads MPI: only it knows whether its host has the launch's folder."""
    if os.path.exists(address):
        for transport in ("sm", "vader"):  # Open MPI 5's name, and 4's.
            os.environ.setdefault(
                f"OMPI_MCA_btl_{transport}_backing_directory", os.path.dirname(address)
            )
