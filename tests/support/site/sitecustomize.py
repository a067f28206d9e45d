"""Gives ranks faults from outside the product. Python runs it if its folder is on PYTHONPATH.

FAULT_VERSION RANK:VERSION, the sigfleet that this rank claims to be
FAULT_SLOW    RANK:SECONDS, how long this rank computes for each record, holding the GIL
FAULT_LOADING RANK,...: the workers that are killed while they load the keyring
FAULT_POISON  kill, exit or raise: what a worker does on meeting the word "poison"
"""

import os
import signal
import time

RANK = os.environ.get("OMPI_COMM_WORLD_RANK")


def _for_this_rank(variable):
    rank, _, value = os.environ.get(variable, "").partition(":")
    return value if rank == RANK else None


def _spoil_the_judge(seconds_per_record, poison):
    from sigfleet.worker.judge import Judge

    judge = Judge.judge

    def spoilt(self, batch):
        if poison and b"poison" in bytes(batch.data):
            if poison == "raise":
                raise MemoryError
            if poison == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            os._exit(3)
        until = time.monotonic() + seconds_per_record * batch.records
        while time.monotonic() < until:
            pass
        return judge(self, batch)

    Judge.judge = spoilt


def _die_while_loading():
    from sigfleet.worker import judge

    judge.load_reader = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


if RANK in os.environ.get("FAULT_LOADING", "").split(","):
    _die_while_loading()
if version := _for_this_rank("FAULT_VERSION"):
    from sigfleet import _kernel

    _kernel.VERSION = version
if RANK and ("FAULT_SLOW" in os.environ or "FAULT_POISON" in os.environ):
    _spoil_the_judge(float(_for_this_rank("FAULT_SLOW") or 0), os.environ.get("FAULT_POISON"))
