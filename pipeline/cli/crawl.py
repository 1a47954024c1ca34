"""The commands that crawl."""

import signal
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from caifeng import CaifengError
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.funnel import show_funnel
from caifeng.pipeline.cli.options import JsonOption, ProjectOption, SkipOption
from caifeng.pipeline.crawl import Outcome, crawl_sources
from caifeng.pipeline.crawl.run import preview_source
from caifeng.pipeline.demo import best_pairs, crawl_demo, demo_project
from caifeng.pipeline.project import Project
from caifeng.pipeline.schedule import follow_schedule
from caifeng.pipeline.storage.layout import FILE

PREVIEW_ROWS = 10
PREVIEW_CHARS = 80
DEMO_PAIRS = 6


def crawl(
    sources: Annotated[list[str] | None, typer.Argument(help="The sources to crawl; all by default.")] = None,
    project: ProjectOption = Path(),
    preview: Annotated[
        bool, typer.Option("--preview", help="Show one source's first rows; store nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:

    opened = Project(project, terminal.Bars()).existing()
    if not opened.settings.sources:
        raise CaifengError(f"{opened.root / FILE} names no sources. docs/sources.md shows how to add one.")
    if preview:
        return _preview(opened, sources or list(opened.settings.sources), as_json)
    outcomes = crawl_sources(opened, sources or ())
    if as_json:
        terminal.print_json([asdict(outcome) for outcome in outcomes])
    else:
        _show_outcomes(outcomes)
    return _exit_on_failure(outcomes)


def _preview(project: Project, names: list[str], as_json: bool) -> None:

    if len(names) != 1:
        raise CaifengError(f"--preview takes one source. Choose from {', '.join(names)}.")
    rows, failure = preview_source(project, names[0], PREVIEW_ROWS)
    if as_json:
        terminal.print_json([{key: value for key, value in vars(row).items() if key != "at"} for row in rows])
    elif rows:
        cut = [row.text[:PREVIEW_CHARS] + "…" * (len(row.text) > PREVIEW_CHARS) for row in rows]
        cells = [[text, row.likes, row.item, row.title] for text, row in zip(cut, rows, strict=True)]
        terminal.print_table(["text", "likes", "item", "title"], cells)
    if failure:
        raise CaifengError(f"{names[0]}: {failure}")


def _show_outcomes(outcomes: list[Outcome]) -> None:
    rows = [
        [o.source, o.pages, o.rows, o.errors, "failed" if o.failure else o.note or "ok"] for o in outcomes
    ]
    terminal.print_table(["source", "pages", "new rows", "errors", "ending"], rows)


def _exit_on_failure(outcomes: list[Outcome]) -> None:
    failed = [outcome for outcome in outcomes if outcome.failure]
    for outcome in failed:
        terminal.complain(f"{outcome.source}: {outcome.failure}")
    if failed:
        raise typer.Exit(1)


def schedule(project: ProjectOption = Path(), skip: SkipOption = None) -> None:
    def say(message: str) -> None:
        terminal.note(f"{datetime.now():%Y-%m-%d %H:%M:%S} {message}")

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the tidying up short
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)
    try:
        follow_schedule(Project(project), say, skip or ())
    except KeyboardInterrupt:
        say("stopped")


def demo(
    folder: Annotated[Path, typer.Argument(help="A new folder, or an earlier demo's.")] = Path(
        "caifeng-demo"
    ),
) -> None:

    project = demo_project(folder, terminal.Bars())
    with project.store.locked():
        outcomes = crawl_demo(project)
        _show_outcomes(outcomes)
        _exit_on_failure(outcomes)
        terminal.note("Running the stages. The first run after an install also compiles their kernels.")
        funnel = project.update()
    terminal.say("")
    show_funnel(funnel)
    terminal.say("")
    best, count = best_pairs(project, DEMO_PAIRS)
    terminal.say(f"The {len(best)} best-scored of {count:,} pairs:")
    terminal.print_table(
        ["generated context", "response"], [[pair["context"], pair["response"]] for pair in best]
    )
    terminal.say("")
    terminal.say(
        f"Sentences and pairs are in {folder / 'export'}, and dropped rows in {folder / 'rejected'}."
    )
