"""`sigfleet bench`"""

import importlib

import click

from sigfleet.cli.declaring import command, option, refuse_section
from sigfleet.common.extras import needing

_CORE = "With core"
_MODULES = {
    "core": "bench.suite",
    "scale": "bench.scale",
    "service": "serving.speed",
    "endurance": "serving.endurance",
}


@command(example="sigfleet bench service --quick")
@click.argument("subject", metavar="[NAME]", type=click.Choice(list(_MODULES)), default="core")
@option("--quick", is_flag=True, help="Small sizes and few repeats.")
@option(
    "--only",
    metavar="ROW",
    multiple=True,
    section=_CORE,
    help="The rows whose names begin so, such as warm, slow, command or stages. May be repeated.",
)
@option(
    "-o", "--out", metavar="DIR", section=_CORE, help="Also write JSON, tables and a plot here."
)
def bench(subject: str, quick: bool, only: tuple[str, ...], out: str | None) -> None:
    """Measure speed, or try the service at length.

    \b
    NAME is one of:
      core       speed per core, beside OpenSSL and other peers (the default)
      scale      the master's cost for a record, and how many cores it can feed
      service    the service's rates, its waits beside large work, and its cost at rest
      endurance  seven ranks under load, restarts and SIGKILL; it needs mosquitto
    """
    choices = {"only": only, "out": out} if subject == "core" else {}
    if not choices:
        refuse_section(_CORE, lacking="the subject core")
    with needing("service" if "serving" in _MODULES[subject] else None, f"bench {subject}"):
        benchmark = importlib.import_module(f"sigfleet.experiments.{_MODULES[subject]}")
    size = benchmark.QUICK if quick else benchmark.FULL
    click.echo(benchmark.run(size, lambda step: click.echo(step, err=True), **choices))
