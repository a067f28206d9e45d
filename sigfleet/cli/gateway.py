"""`sigfleet gateway`"""

import os

import click

from sigfleet.cli.terminal import progress_bar
from sigfleet.common.output import STANDARD_OUTPUT


def _attack(text: str) -> tuple[str, float]:
    kind, _, rate = text.partition("=")
    try:
        return kind, float(rate)
    except ValueError:
        raise ValueError(f"{text!r} is not KIND=RATE, such as tamper=0.01") from None


@click.command(
    epilog="Example: sigfleet gateway --sensors 100 --readings 10000 --attack tamper=0.01 "
    "--keys-out keys.jsonl -o readings.jsonl"
)
@click.option("--sensors", metavar="N", type=click.IntRange(min=1), required=True)
@click.option("--readings", metavar="TOTAL", type=click.IntRange(min=1), required=True)
@click.option("--scheme", type=click.Choice(["ecdsa"]), expose_value=False)
@click.option("--curve", metavar="NAME", default="P-256", show_default=True)
@click.option("--seed", metavar="N", default=0, show_default=True, help="Fixes keys and readings.")
@click.option(
    "--attack",
    "attacks",
    metavar="KIND=RATE",
    type=_attack,
    multiple=True,
    help="tamper=0.01 alters 1% of the readings after they are signed.",
)
@click.option("--hints", is_flag=True, help="Add the recovery_id that ecdsa-star uses.")
@click.option("--keys-out", metavar="FILE", help="Write the sensors' keyring here.")
@click.option("--truth", metavar="FILE", help="Write the verdict that each record should get here.")
@click.option("-o", "--output", metavar="FILE", default=STANDARD_OUTPUT, help="Write records here.")
def gateway(
    sensors: int,
    readings: int,
    curve: str,
    seed: int,
    attacks: tuple[tuple[str, float], ...],
    hints: bool,
    keys_out: str | None,
    truth: str | None,
    output: str,
) -> None:
    """Simulate a sensor network, and write its signed readings."""
    from sigfleet.gateway.network import Network
    from sigfleet.gateway.recording import record

    network = Network(sensors, curve, seed, dict(attacks), hints)
    records_fill_terminal = output == STANDARD_OUTPUT and os.isatty(1)
    with progress_bar(readings, " readings", shown=not records_fill_terminal) as advance:
        record(
            network,
            readings,
            readings_path=output,
            keyring_path=keys_out,
            truth_path=truth,
            on_progress=advance,
        )
