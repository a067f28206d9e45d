"""Gives ranks faults from outside the product. Python runs it if its folder is on PYTHONPATH.

FAULT_VERSION RANK:VERSION, the sigfleet that this rank claims to be
FAULT_SLOW    RANK:SECONDS, how long this rank computes for each record, holding the GIL
FAULT_LOADING RANK,...: the workers that are killed while they load the keyring
FAULT_POISON  kill, exit or raise: what a worker does on meeting the word "poison"
FAULT_UNSENT  SENDER:PATH, who runs out of memory as it sends its first records or verdicts: the
              supervisor, or a rank. It makes the file PATH, and later launches are spared
FAULT_PACE    PATH: while this file exists, every worker waits 2 ms for each record
FAULT_PART    RANK:kill or RANK:full, what happens to this rank as it finishes a part
FAULT_LOSSES  after how many losses with no record verified the supervisor gives up
"""

import errno
import os
import signal
import time

RANK = os.environ.get("OMPI_COMM_WORLD_RANK")


def _for_this_rank(variable):
    rank, _, value = os.environ.get(variable, "").partition(":")
    return value if rank == (RANK or "supervisor") else None


def _spoil_the_verifier(seconds_per_record, poison):
    from sigfleet.worker.verifier import BatchVerifier

    verify = BatchVerifier.verify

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
        return verify(self, batch)

    BatchVerifier.verify = spoilt


def _pace_the_verifier(mark):
    from sigfleet.worker.verifier import BatchVerifier

    verify = BatchVerifier.verify

    def paced(self, batch):
        time.sleep(0.002 * batch.records * os.path.exists(mark))
        return verify(self, batch)

    BatchVerifier.verify = paced


def _spoil_parts(fault):
    replace = os.replace

    def spoilt(source, target):
        if os.path.basename(target).startswith("part-"):
            os.truncate(source, 10)
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    os.replace = spoilt


def _die_while_loading():
    from sigfleet.worker import verifier

    verifier.load_reader = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


def _fail_to_send_once(mark):
    from sigfleet.cluster import messages

    parts_of = messages.parts_of
    kind = messages.Result if RANK else messages.Task

    def failing(message):
        if isinstance(message, kind) and not os.path.exists(mark):
            open(mark, "x").close()
            raise MemoryError
        return parts_of(message)

    messages.parts_of = failing


if mark := _for_this_rank("FAULT_UNSENT"):
    _fail_to_send_once(mark)
if not RANK and "FAULT_LOSSES" in os.environ:
    from sigfleet.master.recovery import retries

    retries._MAX_LOSSES_IN_A_ROW = int(os.environ["FAULT_LOSSES"])
if RANK in os.environ.get("FAULT_LOADING", "").split(","):
    _die_while_loading()
if version := _for_this_rank("FAULT_VERSION"):
    from sigfleet import _kernel

    _kernel.VERSION = version
if RANK and ("FAULT_SLOW" in os.environ or "FAULT_POISON" in os.environ):
    _spoil_the_verifier(float(_for_this_rank("FAULT_SLOW") or 0), os.environ.get("FAULT_POISON"))
if RANK and "FAULT_PACE" in os.environ:
    _pace_the_verifier(os.environ["FAULT_PACE"])
if fault := _for_this_rank("FAULT_PART"):
    _spoil_parts(fault)
