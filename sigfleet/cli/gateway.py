"""`sigfleet gateway`"""

import math
import os
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from sigfleet.cli.terminal import as_plain_line, progress_bar
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import STANDARD_OUTPUT, Output, refuse_overwriting

if TYPE_CHECKING:
    from sigfleet.gateway.answers import Answers
    from sigfleet.gateway.recording import Destination


def _attack(text: str) -> tuple[str, float]:
    kind, _, rate = text.partition("=")
    try:
        return kind, float(rate)
    except ValueError:
        raise ValueError(f"{text!r} is not KIND=RATE, such as tamper=0.01") from None


def _positive(text: str) -> float:
    if not 0.001 <= float(text) <= 1e9:  # click's own range lets NaN through.
        raise ValueError(f"{text} is not from 0.001 to 1e9")
    return float(text)


@click.command(
    epilog="Example: sigfleet gateway --sensors 100 --readings 10000 --attack tamper=0.01 "
    "--keys-out keys.jsonl -o readings.jsonl"
)
@click.option("--sensors", metavar="N", type=click.IntRange(min=1), required=True)
@click.option(
    "--readings",
    metavar="TOTAL",
    type=click.IntRange(min=1),
    required=True,
    help="How many the sensors take. Loss and attacks make the records fewer or more.",
)
@click.option("--scheme", metavar="NAME", default="ecdsa", show_default=True)
@click.option("--curve", metavar="NAME", help="Or parameter set.  [default: the scheme's own]")
@click.option("--seed", metavar="N", default=0, show_default=True, help="Fixes keys and readings.")
@click.option(
    "--attack",
    "attacks",
    metavar="KIND=RATE",
    type=_attack,
    multiple=True,
    help="May be repeated. RATE is a share of the readings, from 0 to 1.",
)
@click.option("--loss", metavar="RATE", default=0.0, help="The chance of loss on each hop.")
@click.option("--delay", metavar="SECONDS", default=0.0, help="The mean delay of each hop.")
@click.option("--duplicates", metavar="RATE", default=0.0, help="The chance of a copy on each hop.")
@click.option("--hints", is_flag=True, help="Add the recovery_id that ecdsa-star uses.")
@click.option("--keys-out", metavar="FILE", help="Write the sensors' keyring here.")
@click.option("--truth", metavar="FILE", help="Write the verdict that each record should get here.")
@click.option("-o", "--output", metavar="FILE", help="Write records here.  [default: -]")
@click.option("--to", "url", metavar="URL", help="Or send them to http(s):// or mqtt(s)://.")
@click.option("--rate", metavar="N", type=_positive, help="At most so many records a second.")
@click.option(
    "--batch-size",
    metavar="N",
    type=click.IntRange(1, 1 << 20),
    default=1024,
    show_default=True,
    help="At most so many records in a write, request or message.",
)
@click.option("--verdicts", metavar="FILE", help="Write the verdicts that come back here.")
@click.option("--token-file", metavar="FILE", help="The bearer token, or the broker's password.")
@click.option("--ca", metavar="FILE", help="Trust these certificates, and not the system's.")
@click.option("--mqtt-in", metavar="TOPIC", default="sigfleet/in", show_default=True)
@click.option("--mqtt-out", metavar="TOPIC", default="sigfleet/out", show_default=True)
@click.option(
    "--patience",
    metavar="SECONDS",
    type=_positive,
    default=60,
    show_default=True,
    help="How long to bear with a service that is busy or away.",
)
def gateway(
    sensors: int,
    readings: int,
    scheme: str,
    curve: str | None,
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
    """Simulate a sensor network under attack, and write or send what reaches its sink.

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
        _refuse_without_url(["verdicts", *link])
        output = output or STANDARD_OUTPUT
    elif output:
        raise SigfleetError("give -o or --to, not both")
    secrets = filter(None, [link["token_file"], link["ca"]])
    refuse_overwriting(filter(None, [output, keys_out, truth, verdicts]), secrets)
    radio = Radio(loss, delay, duplicates)
    network = Network(sensors, curve, seed, dict(attacks), hints, scheme_name=scheme, radio=radio)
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


def _refuse_without_url(names: list[str]) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise SigfleetError(f"--{name.replace('_', '-')} needs --to")


def _uplink(
    url: str,
    answers: "Answers",
    token_file: str | None,
    ca: str | None,
    mqtt_in: str,
    mqtt_out: str,
    patience: float,
) -> "Destination":
    from sigfleet.gateway.http_uplink import HttpUplink
    from sigfleet.gateway.mqtt_uplink import MqttUplink
    from sigfleet.gateway.target import Target

    target = Target.at(url, token_file, ca)
    if target.is_broker:
        return MqttUplink(
            target, answers if answers.are_kept else None, patience, mqtt_in, mqtt_out
        )
    return HttpUplink(target, answers, patience)
