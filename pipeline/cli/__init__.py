"""The command line. Only the command that was asked for is imported, so that help comes at once."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer
import typer.main

from caifeng import CaifengError, __version__
from caifeng.pipeline.cli.startup import escape_unprintable, tune_process, undecoded_argument
from caifeng.pipeline.cli.terminal import complain
from caifeng.pipeline.cli.wrong_flags import flags_of, pointing

PROJECT, STAGES, MODELS = "Project", "Stages, in a project or alone on files", "Models"
# panel: {command: (module, summary)}. A command's function has its name, unless it is a stage's.
COMMANDS = {
    PROJECT: {
        "demo": ("crawl", "Crawl a bundled sample site, run every stage and show pairs. Offline."),
        "init": ("project", "Write a commented caifeng.toml."),
        "import": ("project", "Add files to the project."),
        "crawl": ("crawl", "Crawl the project's sources."),
        "run": ("project", "Import, crawl, run what is out of date, and export."),
        "schedule": ("crawl", "Crawl each source on its schedule, and keep the export up to date."),
        "status": ("project", "Show what the project holds and what is out of date."),
        "report": ("inspect", "Write report.html."),
        "explain": ("inspect", "Walk a sentence through the stages."),
        "review": ("review", "Accept, reject and edit pairs and sentences, on a page or in a sheet."),
        "forget": ("forget", "Remove a batch, a source or given texts for good."),
    },
    STAGES: {
        "likes": ("stages", "Drop comments with few likes."),
        "clean": ("stages", "Strip noise, simplify, split highlights and drop junk."),
        "length": ("stages", "Drop text that is too short or too long."),
        "toxicity": ("stages", "Drop insults and discrimination."),
        "quality": ("stages", "Drop sentences that are no natural reply to an ordinary message."),
        "decontaminate": ("stages", "Drop what duplicates an evaluation set."),
        "dedup": ("stages", "Drop duplicates and near-duplicates."),
        "backtranslate": ("stages", "Write a context for each sentence."),
        "export": ("stages", "Write the shards of sentences and pairs."),
    },
    MODELS: {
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


def load(name: str, module_name: str) -> Callable[..., None]:
    module = import_module(f"{__name__}.{module_name}")
    attribute = "import_" if name == "import" else name.replace("-", "_")
    function: Callable[..., None] = getattr(module, attribute, None) or module.stage_command(name)
    return function


def build(asked: str | None) -> typer.Typer:
    app = typer.Typer(
        callback=_root, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )
    kind = pointing(partial(_advice, asked))
    for panel, commands in COMMANDS.items():
        for name, (module, summary) in commands.items():
            function = load(name, module) if name == asked else _listed
            text = function.__doc__ or summary
            app.command(name, cls=kind, help=text, short_help=summary, rich_help_panel=panel)(function)
    return app


def _advice(asked: str | None, flag: str) -> str | None:
    """Which commands take this flag. Those nearest to the one asked for are loaded first."""
    for panel in (MODELS, STAGES, PROJECT) if asked in COMMANDS[MODELS] else (STAGES, PROJECT, MODELS):
        if owners := [name for name in COMMANDS[panel] if flag in _flags(name)]:
            named = ", ".join(f"`caifeng {name}`" for name in owners)
            saved = (
                ", which saves it in caifeng.toml for later runs"
                if panel == STAGES and len(owners) == 1
                else ""
            )
            return f"Give it to {'one of ' if owners[1:] else ''}{named}{saved}."
    return None


def _flags(name: str) -> set[str]:
    group: Any = typer.main.get_command(build(name))
    return flags_of(group.commands[name])


def main() -> None:
    asked = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    tune_process()
    escape_unprintable()
    try:
        build(asked)(prog_name="caifeng")
    except (CaifengError, OSError) as error:
        complain(error)
        sys.exit(1)
    except UnicodeEncodeError as error:
        if not (argument := undecoded_argument()):
            raise
        complain(f"{argument} is not {error.encoding.upper()}. Rename it, or set the terminal to UTF-8.")
        sys.exit(1)
    finally:
        gc.freeze()  # spares the collector a last walk at exit
