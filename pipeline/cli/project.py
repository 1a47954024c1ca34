"""The commands that make, fill and describe a project."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.funnel import funnel_json, show_export, show_funnel, show_result
from caifeng.pipeline.cli.options import JsonOption, ProjectOption, SkipOption, from_flags, given, with_flags
from caifeng.pipeline.cli.preview import print_preview_json, show_preview
from caifeng.pipeline.project import Project
from caifeng.pipeline.readers import ReadOptions
from caifeng.pipeline.storage.layout import FILE

FILES = "Files or folders to import; - is standard input."
SHOWN_BATCHES = 10

RayOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on this Ray cluster, HOST:PORT or auto, in a shared folder."),
]


def init(
    folder: Annotated[Path | None, typer.Argument(help="The project folder to make.")] = None,
    project: ProjectOption = Path(),
) -> None:
    made = Project.init(folder or project)
    terminal.say(f"Wrote {made.root / FILE}. Review its sources: `caifeng run` there will crawl them.")


@with_flags(ReadOptions)
def import_(
    files: Annotated[list[Path], typer.Argument(help=FILES)],
    project: ProjectOption = Path(),
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    batches = Project(project, terminal.Bars()).import_files(files, from_flags(ReadOptions, flags))
    if as_json:
        terminal.print_json({"batches": [batch.summary() for batch in batches]})


@with_flags(ReadOptions)
def run(
    files: Annotated[list[Path] | None, typer.Argument(help=FILES)] = None,
    project: ProjectOption = Path(),
    skip: SkipOption = None,
    sample: Annotated[
        int | None,
        typer.Option(
            help="Only preview this many rows of the files, or else of the project, and estimate the run."
        ),
    ] = None,
    sample_seed: Annotated[int, typer.Option(help="Another seed gives another sample.")] = 0,
    ray: RayOption = None,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    if not files and given(ReadOptions, flags):
        raise CaifengError("those options say how to read files, but none is named: caifeng run FILE")
    if sample is None and sample_seed:
        raise CaifengError("--sample-seed is for a preview. Add --sample 500.")
    if sample is not None and ray is not None:
        raise CaifengError("a preview runs on this machine. Leave out --ray, or --sample.")
    opened, options = Project(project, terminal.Bars(), ray=ray), from_flags(ReadOptions, flags)
    if sample is not None:
        found = opened.preview(files or [], options, skip or [], sample=sample, seed=sample_seed)
        return print_preview_json(found) if as_json else show_preview(found, of_files=bool(files))
    done = opened.run(files or [], options, skip or [])
    for crawl in done.crawls:
        terminal.note(crawl)
    show_result(done.funnel, as_json, opened, crawls=list(map(asdict, done.crawls)), failures=done.failures)
    for failure in done.failures:
        terminal.complain(failure)
    raise typer.Exit(bool(done.failures))


def status(project: ProjectOption = Path(), as_json: JsonOption = False) -> None:
    found = Project(project).status()
    if as_json:
        terminal.print_json(found | {"funnel": funnel_json(found["funnel"])})
        return
    batches, export = found["batches"], found["export"]
    if len(batches) > SHOWN_BATCHES:
        terminal.say(f"The last {SHOWN_BATCHES} of {len(batches):,} batches; --json lists all.")
    headers = ["batch", "source", "rows", "set aside", "added"]
    terminal.print_table(headers, [list(batch.values()) for batch in batches[-SHOWN_BATCHES:]])
    terminal.say("")
    show_funnel(found["funnel"])
    terminal.say("")
    stale = [stage for stage, parts in found["pending_parts"].items() if parts]
    if not export["current"]:
        stale.append("export")
    show_export("Export", export)
    terminal.say(f"Out of date: {', '.join(stale)}" if stale else "Everything is up to date.")
    if found["unfinished_forget"]:
        terminal.say("A `forget` was cut short. Repeat it, or use `caifeng export`, to finish it.")
    for source in found["sources"]:
        _show_source(source)


def _show_source(source: dict[str, Any]) -> None:
    firing = f"next firing {source['next_firing']}" if source["next_firing"] else "no schedule"
    terminal.say("")
    terminal.say(f"{source['source']}: {firing}{'' if source['history'] else '; never crawled'}")
    if source["history"]:
        rows = [
            [crawl["started"], crawl["pages"], crawl["rows"], crawl["errors"], _ending(crawl)]
            for crawl in source["history"]
        ]
        terminal.print_table(["started", "pages", "new rows", "errors", "ending"], rows)


def _ending(crawl: dict[str, Any]) -> str:
    return "; ".join(filter(None, map(crawl.get, ("failure", "export_failure", "note")))) or "ok"
