"""`urbangrid train`."""

import typer

commands = typer.Typer()
