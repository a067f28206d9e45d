"""`sigfleet gateway`"""

import math
import os
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from sigfleet.cli.declaring import command, number, option, refuse_section, whole_number
from sigfleet.cli.options import variant_option
from sigfleet.cli.terminal import as_plain_line, progress_bar
from sigfleet.common.errors import SigfleetError
from sigfleet.common.extras import needing
from sigfleet.common.output import STANDARD_OUTPUT, Output, refuse_overwriting
from sigfleet.schemes.registry import ECDSA, SCHEMES

if TYPE_CHECKING:
    from sigfleet.gateway.answers import Answers
    from sigfleet.gateway.recording import Destination

_POSITIVE = number(0.001, 1_000_000_000)
_SENDING = "With --to"
_network_option = partial(option, section="Network")
_output_option = partial(option, section="Output")
_sending_option = partial(option, section=_SENDING)


def _attack(text: str) -> tuple[str, float]:
    kind, _, rate = text.partition("=")
    try:
        return kind, float(rate)
    except ValueError:
        raise ValueError(f"{text!r} is not KIND=RATE, such as tamper=0.01") from None


@command(
    example="sigfleet gateway --sensors 10 --readings 1000 --keys-out keys.jsonl -o readings.jsonl"
)
@option(
    "--sensors",
    metavar="N",
    type=whole_number(1),
    required=True,
    help="How many sensors there are.",
)
@option(
    "--readings",
    metavar="TOTAL",
    type=whole_number(1),
    required=True,
    help="How many readings to take. Loss and attacks change the number of records.",
)
@option("--scheme", type=click.Choice(list(SCHEMES)), default=ECDSA, help="The signature scheme.")
@variant_option
@option("--seed", metavar="N", default=0, help="Fixes keys and readings.")
@option("--hints", is_flag=True, help="Add the recovery_id that ecdsa-star uses.")
@_network_option(
    "--attack",
    "attacks",
    metavar="KIND=RATE",
    type=_attack,
    multiple=True,
    help="RATE, from 0 to 1, is a share of the readings; for the last three kinds, a share of "
    "the sensors. May be repeated.",
)
@_network_option("--loss", metavar="RATE", default=0.0, help="The chance of loss on each hop.")
@_network_option("--delay", metavar="SECONDS", default=0.0, help="The mean delay of each hop.")
@_network_option(
    "--duplicates", metavar="RATE", default=0.0, help="The chance of a copy on each hop."
)
@_output_option("--keys-out", metavar="FILE", help="Write the sensors' keyring here.")
@_output_option("--truth", metavar="FILE", help="Write each record's true verdict here.")
@_output_option("-o", "--output", metavar="FILE", help="Write records here.  [default: -]")
@_output_option("--to", "url", metavar="URL", help="Or send them to http(s):// or mqtt(s)://.")
@_output_option("--rate", metavar="N", type=_POSITIVE, help="At most N records a second.")
@_output_option(
    "--batch-size",
    metavar="N",
    type=whole_number(1, 1 << 20),
    default=1024,
    help="At most N records in a write, request or message.",
)
@_sending_option(
    "--verdicts-out", "verdicts", metavar="FILE", help="Write the verdicts that come back here."
)
@_sending_option("--token-file", metavar="FILE", help="The bearer token, or the broker's password.")
@_sending_option("--tls-ca", metavar="FILE", help="Trust these authorities, not the system's.")
@_sending_option("--mqtt-in", metavar="TOPIC", default="sigfleet/in", help="Prefix for records.")
@_sending_option("--mqtt-out", metavar="TOPIC", default="sigfleet/out", help="Prefix for verdicts.")
@_sending_option(
    "--timeout",
    metavar="SECONDS",
    type=_POSITIVE,
    default=60,
    help="How long to wait for a service that is busy or down.",
)
def gateway(
    sensors: int,
    readings: int,
    scheme: str,
    variant: str | None,
    seed: int,
    attacks: tuple[tuple[str, float], ...],
    loss: float,
    delay: float,
    duplicates: float,
    hints: bool,
    keys_out: str | None,
    truth: str | None,
    output: str | None,
    url: str | None,
    rate: float | None,
    batch_size: int,
    verdicts: str | None,
    **link: Any,
) -> None:
    """Simulate a sensor network under attack.

    It writes what reaches the sink as records, or sends them to a service.

    \b
    KIND is one of:
      tamper       alters readings after they are signed
      replay       sends recorded readings again
      sybil        forges readings, under made-up names and real ones
      flood        sends junk
      blackhole    captures relays, which then drop everything
      wormhole     draws readings through a tunnel, unchanged
      hello-flood  makes sensors send to a neighbour that is out of their reach
    """
    from sigfleet.gateway.answers import Answers
    from sigfleet.gateway.network import Network
    from sigfleet.gateway.radio import Radio
    from sigfleet.gateway.recording import File, deliver

    if url is None:
        refuse_section(_SENDING, lacking="--to")
        output = output or STANDARD_OUTPUT
    elif output:
        raise SigfleetError("give -o or --to, not both")
    secrets = filter(None, [link["token_file"], link["tls_ca"]])
    refuse_overwriting(filter(None, [output, keys_out, truth, verdicts]), secrets)
    radio = Radio(loss, delay, duplicates)
    network = Network(sensors, variant, seed, dict(attacks), hints, scheme_name=scheme, radio=radio)
    lines_fill_terminal = STANDARD_OUTPUT in (output, verdicts) and os.isatty(1)
    with ExitStack() as opened:
        answers = Answers(opened.enter_context(closing(Output(verdicts))) if verdicts else None)
        destination = File(output) if output else _uplink(url or "", answers, **link)
        opened.callback(destination.close)
        advance = opened.enter_context(progress_bar(readings, " readings", not lines_fill_terminal))
        sent = deliver(
            network,
            readings,
            destination,
            keyring_path=keys_out,
            truth_path=truth,
            rate=rate or math.inf,
            batch_size=batch_size,
            on_progress=advance,
        )
        answers.finish()
    if url:
        click.echo(as_plain_line(f"Sent {sent:,} records.{answers.summary()}"), err=True)


def _uplink(
    url: str,
    answers: "Answers",
    token_file: str | None,
    tls_ca: str | None,
    mqtt_in: str,
    mqtt_out: str,
    timeout: float,
) -> "Destination":
    from sigfleet.gateway.http_uplink import HttpUplink
    from sigfleet.gateway.target import target_at

    target = target_at(url, token_file, tls_ca)
    if not target.is_broker:
        return HttpUplink(target, answers, timeout)
    with needing("service", "sending by MQTT"):
        from sigfleet.gateway.mqtt_uplink import MqttUplink

    return MqttUplink(target, answers if answers.are_kept else None, timeout, mqtt_in, mqtt_out)
