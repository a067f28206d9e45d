"""The program that the supervisor starts on each rank."""

import sys
from functools import partial

from sigfleet.cluster.rank import run_supervised_rank
from sigfleet.common.heartbeats import ABANDONED_SECONDS
from sigfleet.master.recovery.relay import relay
from sigfleet.worker.loop import serve

if __name__ == "__main__":
    # This master has nothing to read before it starts its workers.
    work = partial(serve, seconds_to_start=ABANDONED_SECONDS)
    sys.exit(run_supervised_rank(sys.argv[1], relay, work))
