"""Commands for benchmark."""

import typer

commands = typer.Typer()
