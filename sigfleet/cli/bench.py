"""`sigfleet bench`"""

import click


@click.command(epilog="Example: sigfleet bench --quick")
@click.option("--quick", is_flag=True, help="A small sample; start-up then weighs on the command.")
def bench(quick: bool) -> None:
    """Measure speed per core, beside the cryptography package (OpenSSL)."""
    from sigfleet.experiments import bench as benchmark

    size = benchmark.QUICK if quick else benchmark.FULL
    click.echo(benchmark.run(size, announce=lambda step: click.echo(step, err=True)))
