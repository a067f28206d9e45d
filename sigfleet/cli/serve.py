"""`sigfleet serve`"""

from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from sigfleet.cli.counters import check_replay_options, counter_field_option, state_option
from sigfleet.cli.options import (
    engine_options,
    policy_options,
    reading_options,
    settings_from,
    together,
)
from sigfleet.cli.ranks import ranks_in_use
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import FORMATS

if TYPE_CHECKING:
    from sigfleet.cluster.world import World
    from sigfleet.service.access import Access
    from sigfleet.service.mqtt import Subscription

_DEFAULT_ADDRESS = "127.0.0.1:8080"
_MEBIBYTE = 1 << 20
_SECONDS = click.FloatRange(0, 86400, min_open=True)
_HTTP_NAMES = ["token_file", "no_token", "tls_cert", "tls_key"]
_MQTT_NAMES = [
    f"mqtt_{name}" for name in ("in", "out", "client_id", "password_file", "ca", "cert", "key")
]


def _with_default(name: str, metavar: str, default: object, help: str, type: Any = None) -> Any:
    return click.option(
        name, metavar=metavar, default=default, show_default=True, help=help, type=type
    )


_http_options = together(
    click.option(
        "--http",
        metavar="HOST:PORT",
        help=f"Listen here.  [default: {_DEFAULT_ADDRESS}, unless --mqtt is given]",
    ),
    click.option("--token-file", metavar="FILE", help="Require the bearer token in this file."),
    click.option("--no-token", is_flag=True, help="Let other machines in without a token."),
    click.option("--tls-cert", metavar="FILE", help="Speak HTTPS, with this PEM certificate."),
    click.option("--tls-key", metavar="FILE", help="Its private key, if that is in another file."),
)
_mqtt_options = together(
    click.option("--mqtt", metavar="URL", help="The broker: mqtt[s]://[USER@]HOST[:PORT]."),
    _with_default("--mqtt-in", "TOPIC", "sigfleet/in", "Records come below it, or by a filter."),
    _with_default("--mqtt-out", "TOPIC", "sigfleet/out", "Verdicts go below it."),
    _with_default("--mqtt-client-id", "ID", "sigfleet", "Each service of a broker needs its own."),
    click.option("--mqtt-password-file", metavar="FILE", help="The password of the URL's user."),
    click.option("--mqtt-ca", metavar="FILE", help="Trust these authorities, not the system's."),
    click.option("--mqtt-cert", metavar="FILE", help="Show the broker this PEM certificate."),
    click.option("--mqtt-key", metavar="FILE", help="Its private key, if that is in another file."),
)
_limit_options = together(
    _with_default("--max-request", "MIB", 64, "Of a request or message.", click.IntRange(1)),
    _with_default("--max-queue", "MIB", 256, "Of all that are unanswered.", click.IntRange(1)),
    _with_default("--client-timeout", "SECONDS", 30, "Drop a stalled HTTP client.", _SECONDS),
    _with_default("--drain-timeout", "SECONDS", 20, "Answer for so long after SIGTERM.", _SECONDS),
)


@click.command(
    epilog="SIGHUP reloads the keyring, and so does a change of it. SIGTERM answers what was taken "
    "and exits 0.\n\nExample: sigfleet serve --keys keys.jsonl --http 127.0.0.1:8080 -n 7"
)
@click.option(
    "--keys",
    metavar="PATH",
    required=True,
    help="A keyring, a JWK set, a folder of key files, or one key file.",
)
@click.option(
    "--format",
    type=click.Choice([name for name in FORMATS if name != "auto"]),
    default="jsonl",
    show_default=True,
    help="Of every request and message.",
)
@_http_options
@_mqtt_options
@_limit_options
@reading_options
@policy_options
@counter_field_option
@state_option
@engine_options
@click.pass_obj
def serve(
    world: "World | None",
    /,
    keys: str,
    format: str,
    http: str | None,
    mqtt: str | None,
    max_request: int,
    max_queue: int,
    client_timeout: float,
    drain_timeout: float,
    state: str | None,
    ranks: int | None,
    hostfile: Hostfile | None,
    batch_size: int | None,
    **others: Any,
) -> None:
    """Judge records as they come, over HTTP and MQTT.

    POST /v1/verify answers with the verdicts of its records. A message on sigfleet/in/REST is
    answered on sigfleet/out/REST. The log is JSON Lines on standard error.
    """
    check_replay_options(others["counter_field"], state, keys)
    if http is None and mqtt is None:
        http = _DEFAULT_ADDRESS
    of_http = _take(others, _HTTP_NAMES, "--http", is_in_use=http is not None)
    of_mqtt = _take(others, _MQTT_NAMES, "--mqtt", is_in_use=mqtt is not None)
    ranks = ranks_in_use(ranks, hostfile, default=hostfile.slots if hostfile else 1)

    from sigfleet.service import server
    from sigfleet.service.plan import Plan

    plan = Plan(
        keyring_path=keys,
        state_path=state,
        format=format,
        settings=settings_from(ranks, **others),
        ranks=ranks,
        hostfile=hostfile,
        batch_size=batch_size or DEFAULT_BATCH_SIZE * max(1, ranks - 1),
        http=None if http is None else _access(http, *of_http),
        mqtt=None if mqtt is None else _subscription(mqtt, *of_mqtt),
        most_request_bytes=max_request * _MEBIBYTE,
        most_queue_bytes=max_queue * _MEBIBYTE,
        client_seconds=client_timeout,
        drain_seconds=drain_timeout,
    )
    server.serve(plan, world)


def _take(options: dict[str, Any], names: list[str], needed: str, *, is_in_use: bool) -> list[Any]:
    """An option that would do nothing is refused: its user believes, say, that a token is asked."""
    context = click.get_current_context()
    for name in names:
        if not is_in_use and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise SigfleetError(f"--{name.replace('_', '-')} needs {needed}")
        if options[name] == "":
            raise SigfleetError(f"--{name.replace('_', '-')} is empty")
    return [options.pop(name) for name in names]


def _access(address: str, *options: Any) -> "Access":
    from sigfleet.service.access import Access, Address, Door

    return Access(Door(Address.parse(address), *options))


def _subscription(
    url: str, inward: str, outward: str, client_id: str, *files: str
) -> "Subscription":
    from sigfleet.service.broker import Broker
    from sigfleet.service.mqtt import Subscription
    from sigfleet.service.topics import Topics

    return Subscription(Broker.at(url, *files), Topics(inward, outward), client_id)
