"""Commands for profile."""

import typer

commands = typer.Typer()
