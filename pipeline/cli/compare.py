from pathlib import Path
from typing import Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.models.folder import Shape
from caifeng.models.framing import Framing
from caifeng.models.systems.system import RerankOptions
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.pipeline.cli import options, terminal
from caifeng.pipeline.cli.train import PairsArgument, training_files
from caifeng.pipeline.dialogue import comparison
from caifeng.pipeline.dialogue import comparison_page as page


@options.with_flags(Recipe, Shape, Framing, Rounds, RerankOptions)
def compare(
    pairs: PairsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for models and results.")],
    on: Annotated[list[Path], typer.Option(help="Unseen pairs to score on. Repeat it for more sets.")],
    system: Annotated[
        list[str] | None, typer.Option(help="Systems to compare, with commas between; by default nearly all.")
    ] = None,
    trial: Annotated[
        bool, typer.Option("--trial", help="In place of systems: does the corpus of -p help the Transformer?")
    ] = False,
    items: Annotated[int, typer.Option(min=1, help="Score on this many pairs of each set.")] = 500,
    sentences: options.SentencesOption = None,
    project: options.CorpusOption = None,
    given: options.GivenOption = None,
    blend: options.BlendOption = None,
    format: options.PairFormatOption = None,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
    **flags: Any,
) -> None:
    """Train each system on the same budget, and score them all. Repeat it to go on after a stop."""
    files = training_files(pairs, blend, sentences, project, given, format, encoding)
    names = options.split_names(system)
    if trial and names:
        raise CaifengError("--trial chooses its own systems. Leave out --system.")
    if trial:
        results, budget = comparison.try_corpus(files, on, output, items, flags, terminal.Bars())
    else:
        results, budget = comparison.compare(files, on, output, names, items, flags, terminal.Bars())
    if as_json:
        terminal.print_json({"budget": budget, "sets": results})
        return
    for name, result in results.items():
        terminal.say(name)
        for headers, rows in (
            page.figures_table({name: result}, brief=True),
            page.differences_table({name: result}),
            page.recall_table({name: result}),
        ):
            if rows:
                terminal.print_table(headers[1:], [row[1:] for row in rows])
                terminal.say("")
    terminal.say(f"Wrote {output / page.FILES[0]}, with intervals, a plot and sample replies.")
