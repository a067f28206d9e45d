"""The program on each rank that `Remote` starts. Rank 0 conducts the trials that it is sent."""

import sys
from functools import partial

from sigfleet.cluster.environment import keep_memory_beside
from sigfleet.cluster.link import Link
from sigfleet.cluster.world import World
from sigfleet.common.errors import describe
from sigfleet.common.messages import Failure, Finished, Result, Start, Task
from sigfleet.experiments.trials.conductor import Conductor
from sigfleet.experiments.trials.envelopes import seal, unseal
from sigfleet.experiments.trials.forms import Form
from sigfleet.experiments.trials.station import serve
from sigfleet.experiments.trials.trial import Trial
from sigfleet.pipeline.rank import lead_for_supervisor, live


def _relay(link: Link, world: World) -> None:
    conductor = Conductor(world)
    while True:
        request = link.receive()
        try:
            match unseal(request):
                case Start() as start, _:
                    answer = seal(Finished([]), seats=conductor.load(start))
                case Task(number, batch), notes:
                    trial = Trial(Form(**notes["form"]), batch, notes["workers"])
                    reply, sample = conductor.run(trial)
                    answer = seal(Result(number, reply), sample=sample)
                case _:
                    return
        except Exception as error:
            link.send(seal(Failure(describe(error))))
            raise
        link.send(answer)


if __name__ == "__main__":
    keep_memory_beside(sys.argv[1])
    sys.exit(live(partial(lead_for_supervisor, sys.argv[1], _relay), serve))
