"""`sigfleet completion`"""

import click

from sigfleet.cli.declaring import command
from sigfleet.common.output import STANDARD_OUTPUT, write_whole


@command(example='eval "$(sigfleet completion bash)"')
@click.argument("shell", metavar="SHELL", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, /, shell: str) -> None:
    """Print a script that completes commands in a shell.

    \b
    SHELL is bash, zsh or fish. To have it in every new shell, add a line:
      ~/.bashrc                    eval "$(sigfleet completion bash)"
      ~/.zshrc, after compinit     eval "$(sigfleet completion zsh)"
      ~/.config/fish/config.fish   sigfleet completion fish | source
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    script = completer(context.find_root().command, {}, "sigfleet", "_SIGFLEET_COMPLETE").source()
    write_whole(STANDARD_OUTPUT, f"{script}\n".encode())
