"""The program on each rank that `Remote` starts. Rank 0 conducts the trials that it is sent."""

import sys
from dataclasses import asdict

from sigfleet.cluster import messages
from sigfleet.cluster.link import Link
from sigfleet.cluster.messages import Failure, Noted, Result, Start, Task
from sigfleet.cluster.rank import live_supervised
from sigfleet.cluster.world import World
from sigfleet.common.errors import describe
from sigfleet.experiments.trials.conductor import Conductor
from sigfleet.experiments.trials.forms import Form
from sigfleet.experiments.trials.station import serve
from sigfleet.experiments.trials.trial import Trial


def _relay(link: Link, world: World) -> None:
    try:
        _take_orders(link, Conductor(world))
    except ConnectionError:
        raise
    except Exception as error:
        link.send(messages.encode(Failure(describe(error))))
        raise


def _take_orders(link: Link, conductor: Conductor) -> None:
    while True:
        match messages.decode(link.receive()):
            case Start() as start:
                answer = Noted({"seats": list(map(asdict, conductor.load(start)))})
            case Noted({"form": form, "workers": workers}, Task(number, batch)):
                reply, sample = conductor.run(Trial(Form(**form), batch, workers))
                answer = Noted(asdict(sample), Result(number, reply))
            case _:
                return
        link.send(messages.encode(answer))


if __name__ == "__main__":
    sys.exit(live_supervised(sys.argv[1], _relay, serve))
