"""A real Mosquitto in both versions of the protocol, and a real RabbitMQ."""

from functools import partial

import pytest

from tests.support.mqtt import VERSIONS
from tests.support.rabbitmq import RabbitMq
from tests.support.service import (
    Served,
    mosquitto,
)


@pytest.fixture(scope="module")
def running_rabbitmq(tmp_path_factory):
    with RabbitMq(tmp_path_factory.mktemp("rabbitmq")) as broker:
        yield broker


@pytest.fixture
def rabbitmq(running_rabbitmq):
    running_rabbitmq.forget("sigfleet", "peer")
    return running_rabbitmq


@pytest.fixture(params=[*VERSIONS, "RabbitMQ"])
def each_broker(request, tmp_path):
    """A broker, and the options that choose its version."""
    if request.param == "RabbitMQ":
        yield request.getfixturevalue("rabbitmq"), []
    else:
        with mosquitto(tmp_path) as broker:
            yield broker, ["--mqtt-version", request.param]


@pytest.fixture
def broker(each_broker):
    return each_broker[0]


@pytest.fixture
def serve(each_broker, keys):
    broker, options = each_broker
    return partial(Served, "--keys", keys, "--mqtt", broker.url, *options)


@pytest.fixture(params=VERSIONS)
def serve_on(request, keys):
    """For tests that set up a Mosquitto of their own."""

    def serve(broker, *options, **others):
        where = ["--mqtt", broker.url, "--mqtt-version", request.param]
        return Served("--keys", keys, *where, *options, **others)

    return serve
