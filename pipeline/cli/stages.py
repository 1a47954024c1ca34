"""A command for each stage, and for the export. Its flags are that table of the settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.funnel import show_result
from caifeng.pipeline.cli.options import JsonOption, ProjectOption, SkipOption, from_flags, given, with_flags
from caifeng.pipeline.cli.project import RayOption
from caifeng.pipeline.project import Project
from caifeng.pipeline.readers import ReadOptions
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.settings.export import Export
from caifeng.pipeline.settings.validation import sentence
from caifeng.pipeline.standalone import stage_files
from caifeng.pipeline.writers import WRITERS


def stage_command(stage: str) -> Callable[..., None]:
    table = type(getattr(Settings(), stage))

    @with_flags(table, ReadOptions)
    def command(
        inputs: Annotated[
            list[Path] | None,
            typer.Argument(metavar="[FILES]...", help="Run alone on these, not on a project."),
        ] = None,
        output: Annotated[
            Path | None, typer.Option("--output", "-o", help=f"The file for kept rows: {', '.join(WRITERS)}.")
        ] = None,
        rejected: Annotated[
            Path | None, typer.Option(help="The file for dropped rows, in any of those formats.")
        ] = None,
        project: Annotated[
            Path | None, typer.Option("--project", "-p", help="The project; with files, only its settings.")
        ] = None,
        skip: SkipOption = None,
        ray: RayOption = None,
        as_json: JsonOption = False,
        **flags: Any,
    ) -> None:
        values, reading = given(table, flags), given(ReadOptions, flags)
        if not inputs:
            source = reading.pop("source", None) if values else None
            if output or rejected or reading:
                raise CaifengError(f"those options are for files: caifeng {stage} FILE -o OUT.parquet")
            opened = Project(project or ".", terminal.Bars(), ray=ray)
            if values:
                opened.save_settings(stage, values, source)
            show_result(opened.stage(stage, skip or []), as_json)
            return
        if ray is not None:
            raise CaifengError("--ray works on a project. Add the files to one with `caifeng import`.")
        if skip:
            raise CaifengError(f"--skip works on a project. On files, {stage} is the only stage that runs.")
        if not output:
            raise CaifengError("say where the kept rows go: -o OUT.parquet")
        try:
            settings = (Project(project).existing().settings if project else Settings()).changed(
                stage, values
            )
        except ValueError as error:
            raise CaifengError(sentence(error)) from None
        options = from_flags(ReadOptions, flags)
        show_result(stage_files(stage, inputs, output, rejected, settings, options, terminal.Bars()), as_json)

    return command


@with_flags(Export)
def export(
    project: ProjectOption = Path(),
    skip: SkipOption = None,
    ray: RayOption = None,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Curate what is out of date, and write the shards. Sentences that have a context become pairs."""
    opened = Project(project, terminal.Bars(), ray=ray)
    if values := given(Export, flags):
        opened.save_settings("export", values)
    show_result(opened.update(skip or [], generate=False), as_json, opened)
