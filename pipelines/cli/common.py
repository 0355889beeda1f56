"""The arguments and the terminal that all commands share."""

from typing import Annotated

import typer
from rich.console import Console

CONFIG_HELP = "A project file, or the name of a preset."
Config = Annotated[str, typer.Argument(help=CONFIG_HELP, metavar="CONFIG", show_default=False)]
Output = Annotated[
    str | None,
    typer.Option("--output", "-o", help="The output folder, instead of the project file's.", metavar="DIR"),
]

# Markup is off because names and reasons come from users and providers. Paths are never wrapped.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
