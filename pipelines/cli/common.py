"""The arguments and the terminal that all commands share."""

from contextlib import suppress
from typing import Annotated

import typer
from rich.console import Console

from urbangrid.errors import InputError

CONFIG_HELP = "A project file, or the name of a preset."
Config = Annotated[str, typer.Argument(help=CONFIG_HELP, metavar="CONFIG", show_default=False)]
Output = Annotated[
    str | None,
    typer.Option("--output", "-o", help="The output folder, instead of the project file's.", metavar="DIR"),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Download over 5 GB without asking.")]

# Markup is off because names and reasons come from users and providers. Paths are never wrapped.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def ask_to_download(question: str, alternative: str) -> None:
    """With nobody there to answer, the answer is no."""
    with suppress(typer.Abort):
        if typer.confirm(question):
            return
    raise InputError(f"nothing was downloaded; pass --yes to go ahead, {alternative}")
