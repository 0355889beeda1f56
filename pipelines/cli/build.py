"""`urbangrid build`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.common import Config, Output, console, error_console
from urbangrid.errors import InputError, unknown

if TYPE_CHECKING:
    from assets.build.workspace import Workspace
    from urbangrid.config import Project

commands = typer.Typer()

Cities = Annotated[list[str] | None, typer.Option("--city", help="Only this city; may be repeated.")]
Years = Annotated[list[str] | None, typer.Option("--year", help="Only this year or range; may be repeated.")]


@commands.command()
def build(
    config: Config,
    city: Cities = None,
    year: Years = None,
    output: Output = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Rebuild cities whose grid has changed.")
    ] = False,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Move published years to the newest series.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove what the project file no longer has.")
    ] = False,
) -> None:
    """Build the grids and indicators that are missing or stale."""
    from urbangrid.config import load_project

    project = load_project(config, output)
    cities, years = select(project, city, year)

    from assets.build.workspace import Workspace

    workspace = Workspace(project, replace=replace, upgrade=upgrade)
    build_and_report(workspace, cities, years)
    if prune:
        for gone_city, gone_year in workspace.prune():
            console.print(f"Removed {gone_city} {gone_year}")


def select(
    project: "Project", cities: list[str] | None, years: list[str] | None
) -> tuple[list[str], list[int]]:
    """The project's cities and years, narrowed by `--city` and `--year`."""
    from urbangrid.config.section import parse_years

    if not project.cities:
        raise InputError("the project file has no 'cities'")
    chosen = list(dict.fromkeys(city.lower() for city in cities or project.cities))
    for city in chosen:
        if city not in project.cities:
            raise InputError(f"--city: {unknown('city', city, project.cities)}")
    try:
        chosen_years = parse_years(",".join(years)) if years else project.years
    except ValueError as error:
        raise InputError(f"--year: {error}") from None
    if absent := sorted(set(chosen_years) - set(project.years)):
        raise InputError(f"--year: {absent[0]} is not among the project file's years")
    return chosen, chosen_years


def build_and_report(workspace: "Workspace", cities: list[str], years: list[int]) -> None:
    """Build with progress and print the summary. Exits with the worst error's code if anything failed."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    from pipelines.build import Build
    from pipelines.cli.summary import print_summary

    total = len(cities) * len(years)
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=error_console, transient=True, disable=not error_console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=total)

        def on_start(city: str, year: int) -> None:
            done = cities.index(city) * len(years) + years.index(year)
            bar.update(task, description=f"{city} {year}", completed=done)
            if bar.disable:
                error_console.print(f"[{done + 1}/{total}] {city} {year}")

        outcomes = Build(workspace, on_start).run(cities, years)
    print_summary(workspace, outcomes)
    if codes := [error.exit_code for outcome in outcomes for error in outcome.errors]:
        raise typer.Exit(max(codes))
