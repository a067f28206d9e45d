import pytest

from sigfleet.common.nodes import Node
from sigfleet.common.output import Output
from sigfleet.common.rendering import OUTPUT_FORMATS
from sigfleet.pipeline.bottleneck import Effort, bottleneck
from sigfleet.pipeline.sinks.files import Destinations

TO_ONE_FILE = Destinations(Output("-"), None, None, None, False, "jsonl", OUTPUT_FORMATS["jsonl"]())


def said(command=None, master=None, **worker):
    """Of a run of ten seconds and a million records."""
    worker = {"threads": 2, "records": 10**6, "busy_seconds": 4, **worker}
    nodes = [Node(0, "master", "a", 0, 10, **master or {}), Node(1, "worker", "b", 4, 10, **worker)]
    return bottleneck(Effort(10, **command or {}), nodes, TO_ONE_FILE)


def test_nothing_is_said_of_busy_workers():
    assert said(command={"cpu_seconds": 9}, busy_seconds=19) is None


@pytest.mark.parametrize(
    ("run", "cause", "remedy"),
    [
        ({"command": {"cpu_seconds": 9}}, "the master:", "-o DIR/"),
        ({"master": {"bytes_sent": 250 * 10**6}}, "the master's link, at 200 Mbit/s", "every host"),
        ({"read_seconds": 15}, "reading", "faster storage"),
        ({"command": {"read_seconds": 9}}, "reading", "feed it faster"),
    ],
)
def test_what_keeps_workers_waiting_is_named_with_its_remedy(run, cause, remedy):
    assert said(**run).startswith(f"Bound by {cause}")
    assert remedy in said(**run)
