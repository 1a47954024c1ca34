"""The command line. Only the command that was asked for is imported, so that help comes at once."""

import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

from caifeng import CaifengError, __version__
from caifeng.pipeline.cli.startup import start_libraries

# panel: {command: (module, summary)}. A command's function has its name.
COMMANDS = {
    "Project": {
        "demo": ("crawl", "Crawl a bundled sample site, run every stage and show pairs. Offline."),
        "init": ("project", "Write a commented caifeng.toml."),
        "import": ("project", "Add files to the project."),
        "crawl": ("crawl", "Crawl the project's sources."),
        "run": ("project", "Import, crawl, run what is out of date, and export."),
        "schedule": ("crawl", "Crawl each source on its schedule, and keep the export up to date."),
        "status": ("project", "Show what the project holds and what is out of date."),
        "report": ("inspect", "Write report.html."),
        "explain": ("inspect", "Walk a sentence through the stages."),
        "forget": ("forget", "Remove a batch, a source or given texts for good."),
    },
    "Stages, in a project or alone on files": {
        "likes": ("stages", "Drop comments with few likes."),
        "clean": ("stages", "Strip noise, simplify, split highlights and drop junk."),
        "length": ("stages", "Drop text that is too short or too long."),
        "toxicity": ("stages", "Drop insults and discrimination."),
        "dedup": ("stages", "Drop duplicates and near-duplicates."),
        "backtranslate": ("stages", "Write a context for each sentence."),
        "export": ("stages", "Write the shards of sentences and pairs."),
    },
    "Models": {
        "train": ("train", "Train a dialogue model on pairs."),
        "reply": ("reply", "Answer a context with the forward model."),
        "evaluate": ("evaluate", "Measure models or files of replies; write and score rating sheets."),
        "compare": ("compare", "Train dialogue systems on an equal budget, and score them."),
        "train-toxicity": ("retrain", "Retrain the toxicity classifier on your own labels."),
        "train-quality": ("retrain", "Retrain the quality classifier on your own labels."),
    },
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Collect short Chinese sentences, clean them and turn them into dialogue pairs."""


def _listed() -> None:
    """Holds the place of a command that is listed but not run."""


def build(asked: str | None) -> typer.Typer:
    app = typer.Typer(
        callback=_root, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )
    for panel, commands in COMMANDS.items():
        for name, (module, summary) in commands.items():
            function = _listed
            if name == asked:
                attribute = "import_" if name == "import" else name.replace("-", "_")
                function = getattr(import_module(f"{__name__}.{module}"), attribute)
            app.command(name, help=function.__doc__ or summary, short_help=summary, rich_help_panel=panel)(
                function
            )
    return app


def main() -> None:
    asked = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    # The libraries make many objects that live to the end, and the collector would walk them over and over.
    gc.set_threshold(1_000_000)
    try:
        if asked:
            start_libraries()
        build(asked)(prog_name="caifeng")
    except (CaifengError, OSError) as error:
        from caifeng.pipeline.cli.terminal import complain

        complain(error)
        sys.exit(1)
    finally:
        gc.freeze()
