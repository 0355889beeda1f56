"""Commands for providers."""

import typer

commands = typer.Typer()
