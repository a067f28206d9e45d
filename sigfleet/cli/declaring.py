"""How commands and options are declared, so that all of them look and behave alike."""

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from sigfleet.common.errors import SigfleetError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem
    from click.types import OptionHelpExtra

Function = TypeVar("Function", bound=Callable[..., Any])

_GENERAL_SECTION = "Options"
_PATH_METAVARS = ("FILE", "PATH", "DIR")


def command(*, example: str, statuses: str | None = None) -> Callable[[Function], click.Command]:
    # After a \b, click does not wrap a paragraph, so the example can be pasted.
    ending = f"\b\nExample:\n  {example}"
    return click.command(
        cls=_Command, epilog=f"Exit status: {statuses}\n\n{ending}" if statuses else ending
    )


def option(*names: str, **traits: Any) -> Callable[[Function], Function]:
    """As `click.option`, with the `section` of the help. Its metavar tells if it names a file."""
    return click.option(*names, cls=Option, **traits)


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for each in reversed(options):
            function = each(function)
        return function

    return decorate


def refuse_section(section: str, *, lacking: str) -> None:
    """An option that would do nothing is refused: its user believes, say, that a token is asked."""
    context = click.get_current_context()
    for each in context.command.params:
        is_given = context.get_parameter_source(each.name or "") is ParameterSource.COMMANDLINE
        if is_given and isinstance(each, Option) and each.section == section:
            raise SigfleetError(f"{each.opts[-1]} needs {lacking}")


class Option(click.Option):
    def __init__(self, *arguments: Any, section: str = _GENERAL_SECTION, **traits: Any) -> None:
        super().__init__(*arguments, **traits)
        self.section = section

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        # As from an unset shell variable. It must not pass for no option, or the current folder.
        if value == "" or (isinstance(value, list) and "" in value):
            raise SigfleetError(f"{self.opts[-1]} is empty")
        return super().type_cast_value(ctx, value)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        if self.metavar in _PATH_METAVARS:
            return click.Path().shell_complete(ctx, self, incomplete)
        return super().shell_complete(ctx, incomplete)

    def get_help_extra(self, ctx: click.Context) -> "OptionHelpExtra":
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)  # Whoever goes beyond it is told.
        return extra


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (row := each.get_help_record(ctx)):
                sections[each.section if isinstance(each, Option) else _GENERAL_SECTION].append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=26)
