"""`python -m tests.compare --help`"""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click
from tabulate import tabulate

from sigfleet import _kernel
from sigfleet.cli.terminal import progress_bar
from sigfleet.common.nodes import usable_cores
from sigfleet.experiments.bench.peers import openssl
from sigfleet.experiments.machine import cpu_name
from tests.compare.comparison import Outcome, compare
from tests.compare.corpus import KINDS, SHARES, chunks_of
from tests.compare.runs import TABLE_SIZES, schedule

_SHOWN_OF_A_CHUNK = 3


@click.command(context_settings={"show_default": True})
@click.option("--count", type=click.IntRange(1), default=11_000_000, help="Signatures in all.")
@click.option("--seed", default=0)
@click.option("--processes", type=click.IntRange(1), default=len(usable_cores()))
@click.option("--cache", type=Path, default="out/compare", help="For OpenSSL's verdicts.")
@click.option(
    "--curve", "curves", type=click.Choice(list(SHARES)), multiple=True, help="Omit the others."
)
@click.option("--fill-cache", is_flag=True, help="Run only OpenSSL.")
def main(
    count: int, seed: int, processes: int, cache: Path, curves: tuple[str, ...], fill_cache: bool
) -> None:
    """Compare the kernel's verdicts with OpenSSL's, on every backend and size of table."""
    chunks = [chunk for chunk in chunks_of(count, seed) if chunk.curve in (curves or SHARES)]
    if not chunks:
        raise click.UsageError("these curves' share of --count is no signature at all")
    runs = itertools.repeat([]) if fill_cache else schedule(chunks).values()
    total = Outcome()
    with (
        ProcessPoolExecutor(processes) as pool,
        progress_bar(sum(chunk.size for chunk in chunks), " signatures") as advance,
    ):
        apply = map if processes == 1 else pool.map
        for outcome in apply(partial(compare, cache=cache), chunks, runs):
            for disagreement in outcome.disagreements[:_SHOWN_OF_A_CHUNK]:
                click.echo(f"DISAGREEMENT in {disagreement}")
            total.add(outcome)
            advance(outcome.signatures.total())
    click.echo(summary(total))
    sys.exit(1 if total.disagreements else 0)


def summary(total: Outcome) -> str:
    curves = [curve for curve in SHARES if any(total.signatures[curve, kind] for kind in KINDS)]
    made = [
        [curve, *(total.signatures[curve, kind] for kind in KINDS), total.accepted[curve]]
        for curve in curves
    ]
    parts = [
        f"{openssl.VERSION}. CPU: {cpu_name()}",
        tabulate(made, ["Signatures", *KINDS, "OpenSSL accepts"], intfmt=","),
    ]
    if total.verdicts:
        met = [
            [curve, backend, *(total.verdicts[curve, backend, size] for size in TABLE_SIZES)]
            for curve, backend in itertools.product(curves, _kernel.BACKENDS)
        ]
        sizes = ["growing" if size is None else f"size {size}" for size in TABLE_SIZES]
        parts.append(tabulate(met, ["Verdicts", "backend", *sizes], intfmt=","))
    parts.append(
        f"{total.signatures.total():,} signatures, {total.verdicts.total():,} verdicts of the "
        f"kernel, {len(total.disagreements):,} disagreements."
    )
    return "\n\n".join(parts)


if __name__ == "__main__":
    main()
