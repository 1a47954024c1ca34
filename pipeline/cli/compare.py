import json
from pathlib import Path
from typing import Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.models.batches import Task
from caifeng.models.folder import ModelFolder, Shape
from caifeng.models.framing import Framing
from caifeng.models.systems import SYSTEMS, find_system, unread_settings
from caifeng.models.systems.system import Choosing, System
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.pipeline.cli import options, terminal
from caifeng.pipeline.cli.options import from_flags
from caifeng.pipeline.cli.train import (
    PairsArgument,
    check_framed,
    need_extra,
    read_settings,
    read_tasks,
    reporting,
)
from caifeng.pipeline.dialogue import comparison_page as page
from caifeng.pipeline.dialogue.preparing import read_sentences
from caifeng.pipeline.dialogue.test_set import Entrant, Exam

LEFT_OUT = ("transformer", "language-model", "knowledge")  # unless they are named


@options.with_flags(Recipe, Shape, Framing, Rounds, Choosing)
def compare(
    pairs: PairsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for models and results.")],
    on: Annotated[list[Path], typer.Option(help="Unseen pairs to score on. Repeat it for more sets.")],
    system: Annotated[
        list[str] | None, typer.Option(help="Systems to compare, with commas between; else all that can be.")
    ] = None,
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
    need_extra("torch", "onnxscript", "matplotlib")
    (recipe, shape, framing), choosing = read_settings(flags), from_flags(Choosing, flags)
    rounds = from_flags(Rounds, flags)
    systems = _chosen(options.split_names(system), bool(sentences or project))
    # Not an error: one folder may be filled by several commands that differ only in --system.
    unread = unread_settings(systems).union(() if any(one.iterated for one in systems) else vars(rounds))
    if idle := options.flagged(unread, flags):
        terminal.note(f"No chosen system reads {idle}.")
    _check_output(output)
    models = [ModelFolder.open(path) for path in given or []]
    exams = {name: Exam.read([path], items, format, encoding) for name, path in _named(on, pairs).items()}
    real = read_tasks(pairs, blend, framing, any(one.facts for one in systems), format, encoding)
    check_framed(real, flags)
    texts = read_sentences(sentences or [], project, encoding)
    _check_unseen(exams, real, texts)
    from caifeng.models.systems.training import Training
    from caifeng.pipeline.dialogue.comparison import Contest

    training = Training(
        real=real, sentences=texts, given=models, framing=framing, recipe=recipe, shape=shape, rounds=rounds
    )
    contest = Contest(training, output)
    contest.check(systems)
    with reporting() as report:
        entrants = [Entrant(contest.model(one, report), one, one.decoding, choosing) for one in systems]
    results = {name: contest.results(exam, entrants, terminal.Bars()) for name, exam in exams.items()}
    _publish(results, _budget(recipe), output, as_json)


def _chosen(names: list[str], with_sentences: bool) -> list[System]:
    usual = (one for one in SYSTEMS.values() if with_sentences or one.sentences != "needed")
    return list(map(find_system, dict.fromkeys(names))) or [one for one in usual if one.name not in LEFT_OUT]


def _named(sets: list[Path], training: list[Path]) -> dict[str, Path]:
    for path in sets:
        if {path.resolve(), *path.resolve().parents} & {file.resolve() for file in training}:
            raise CaifengError(f"{path} is among the training pairs. Score on pairs that no system has seen.")
    stems = {path.stem: path for path in sets}
    return stems if len(stems) == len(sets) else {str(path): path for path in sets}


def _check_unseen(exams: dict[str, Exam], real: list[Task], sentences: list[str]) -> None:
    """A few stock exchanges are in any two corpora, so only a set that was mostly seen is refused."""
    for name, exam in exams.items():
        if seen := exam.seen_in(real, sentences):
            overlap = f"{seen:,} of the {len(exam.rows):,} pairs to score of {name} are in the training data."
            if 2 * seen > len(exam.rows):
                raise CaifengError(f"{overlap} Score on pairs that no system has seen.")
            terminal.note(overlap)


def _check_output(output: Path) -> None:
    for name in page.FILES:
        if (output / name).exists() and not (output / page.SCORES).is_dir():
            raise CaifengError(f"{output / name} is not from a comparison. Choose another folder.")


def _budget(recipe: Recipe) -> str:
    clock = {"cpu": "of CPU time", "wall": "on the wall"}[recipe.clock]
    budget = f"{recipe.steps:,} updates" if recipe.steps else f"{recipe.minutes:g} minutes {clock}"
    return f"at most {budget}, from {recipe.start.name if recipe.start else 'nothing'}"


def _publish(results: page.Results, budget: str, output: Path, as_json: bool) -> None:
    whole = {"budget": budget, "sets": results}
    text = json.dumps(whole, ensure_ascii=False, indent=1)
    contents = page.markdown(results, budget).encode(), text.encode(), page.plot(results)
    for name, content in zip(page.FILES, contents, strict=True):
        with replacing(output / name) as file:
            file.write(content)
    if as_json:
        terminal.print_json(whole)
        return
    for name, result in results.items():
        terminal.say(name)
        for headers, rows in (
            page.figures_table({name: result}, brief=True),
            page.recall_table({name: result}),
        ):
            if rows:
                terminal.print_table(headers[1:], [row[1:] for row in rows])
                terminal.say("")
    terminal.say(f"Wrote {output / page.FILES[0]}, with intervals, a plot and sample replies.")
