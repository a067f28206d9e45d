"""`sigfleet bench`"""

import importlib

import click

from sigfleet.cli.declaring import command, option
from sigfleet.common.extras import needing

_MODULES = {
    "core": "bench.suite",
    "scale": "scale",
    "service": "serving.speed",
    "endurance": "serving.endurance",
}


@command(example="sigfleet bench service --quick")
@click.argument("subject", type=click.Choice(list(_MODULES)), default="core")
@option("--quick", is_flag=True, help="A small sample; start-up then weighs on the command.")
def bench(subject: str, quick: bool) -> None:
    """Measure speed, or try the service at length.

    \b
    core       Speed per core, beside the cryptography package (OpenSSL). The default.
    scale      32 ranks, and from the master's costs, how many workers it can feed.
    service    The service's speed in bulk and for a lone request, and its cost at rest.
    endurance  Seven ranks under load, restarts and SIGKILL. It needs mosquitto.
    """
    with needing("service" if "serving" in _MODULES[subject] else None, f"bench {subject}"):
        benchmark = importlib.import_module(f"sigfleet.experiments.{_MODULES[subject]}")
    size = benchmark.QUICK if quick else benchmark.FULL
    click.echo(benchmark.run(size, announce=lambda step: click.echo(step, err=True)))
