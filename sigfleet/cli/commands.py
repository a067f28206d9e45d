"""The subcommands of `sigfleet`."""

from typing import TYPE_CHECKING

import click

from sigfleet import _kernel
from sigfleet.cli.aggregate import aggregate
from sigfleet.cli.bench import bench
from sigfleet.cli.counters import counters
from sigfleet.cli.doctor import doctor
from sigfleet.cli.experiment import experiment
from sigfleet.cli.explain import explain
from sigfleet.cli.gateway import gateway
from sigfleet.cli.keygen import keygen
from sigfleet.cli.serve import serve
from sigfleet.cli.sign import sign
from sigfleet.cli.verify import verify
from sigfleet.common.errors import COULD_NOT_FINISH, SigfleetError

if TYPE_CHECKING:
    from sigfleet.cluster.world import World


@click.group(
    commands=[
        verify,
        explain,
        serve,
        counters,
        gateway,
        keygen,
        sign,
        aggregate,
        experiment,
        bench,
        doctor,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(_kernel.VERSION, message="sigfleet %(version)s")
def sigfleet() -> None:
    """Tell which of a fleet's signed sensor readings are genuine."""


def run_command(world: "World | None") -> int:
    """Do what the command line asks, and give the exit status."""
    try:
        return sigfleet.main(prog_name="sigfleet", standalone_mode=False, obj=world) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return COULD_NOT_FINISH
    except click.ClickException as error:
        raise SigfleetError(error.format_message()) from None
