"""`urbangrid query`, `report`, `export` and `diff`."""

import typer

commands = typer.Typer()
