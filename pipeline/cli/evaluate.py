from pathlib import Path
from typing import Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.models.inference.decoding import Decoding
from caifeng.models.systems.system import RerankOptions
from caifeng.pipeline.cli import figures, terminal
from caifeng.pipeline.cli.options import (
    EncodingOption,
    JsonOption,
    PairFormatOption,
    split_names,
    with_flags,
)
from caifeng.pipeline.dialogue import rating_sheet
from caifeng.pipeline.dialogue.evaluation import Evaluation, with_differences
from caifeng.pipeline.dialogue.flags import flagged
from caifeng.pipeline.dialogue.ratings import Ratings
from caifeng.pipeline.dialogue.test_set import TestSet
from caifeng.pipeline.dialogue.under_test import open_systems

Paths = list[Path] | None


@with_flags(Decoding, RerankOptions)
def evaluate(
    files: Annotated[
        list[Path],
        typer.Argument(help="Real pairs that no system was trained on; with --key, filled sheets."),
    ],
    model: Annotated[
        Paths, typer.Option(help="A model's folder, or `bundled` (the default). Repeat it for more.")
    ] = None,
    system: Annotated[
        list[str] | None,
        typer.Option(help="Each model replies as this system, such as mmi. Repeat it for more."),
    ] = None,
    replies: Annotated[
        Paths, typer.Option(help="A file with a reply to each pair. Repeat it for more.")
    ] = None,
    references: Annotated[bool | None, typer.Option(help="Add the real responses as a system.")] = None,
    items: Annotated[
        int | None,
        typer.Option(min=1, help=f"Use this many pairs; else all, or {rating_sheet.ITEMS} for a sheet."),
    ] = None,
    adver_pairs: Annotated[
        Paths, typer.Option(help="Real pairs to train Adver's discriminator on; else it is cross-fitted.")
    ] = None,
    likelihood: Annotated[
        bool | None, typer.Option(help="Give perplexity and R@1/10, the slow figures.", show_default="True")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Write a rating sheet (.xlsx) and its key instead.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(help="Score filled rating sheets with this key instead.")
    ] = None,
    format: PairFormatOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Measure models or files of replies on real pairs, write a blind rating sheet, or score filled ones."""
    measuring = adver_pairs is not None or likelihood is not None
    if key:
        others = model, system, replies, references, items, sheet, format
        if measuring or flagged(flags, flags) or any(option is not None for option in others):
            raise CaifengError("--key scores filled sheets. Give it only with --encoding and --json.")
        _print_ratings(Ratings.read(files, key, encoding), as_json)
        return
    if sheet:
        if measuring:
            raise CaifengError("--sheet measures nothing. Leave out --adver-pairs and --[no-]likelihood.")
        rating_sheet.check_new(sheet)
        items = items or rating_sheet.ITEMS
    if not model and (system or not replies):
        model = [Path("bundled")]
    models = open_systems(model or [], split_names(system), flags)
    evaluation = Evaluation.of(
        TestSet.read(files, items, format, encoding),
        models,
        replies or [],
        terminal.Bars(),
        name_systems=bool(system),
        references=bool(references),
        encoding=encoding,
    )
    if sheet:
        _write_sheet(evaluation, sheet, as_json)
        return
    evaluator = evaluation.evaluator(adver_pairs or [], format, encoding)
    measured = evaluation.measure(evaluator, likelihood=likelihood is not False)
    if as_json:
        terminal.print_json(measured.as_json())
    else:
        figures.print_measurements(measured)


def _write_sheet(evaluation: Evaluation, sheet: Path, as_json: bool) -> None:
    contexts = evaluation.test_set.pairs.contexts
    key = rating_sheet.write_sheet(sheet, contexts, evaluation.replies())
    items, rows, key_file = len(contexts), len(key.rows), rating_sheet.key_path(sheet)
    if as_json:
        terminal.print_json(
            {"sheet": sheet, "key": key_file, "items": items, "rows": rows, "systems": key.systems}
        )
    else:
        terminal.say(f"Wrote {sheet}: {rows:,} replies to {items:,} contexts. Give each rater a copy.")
        terminal.say(f"Keep {key_file} from them, and score their sheets with --key.")


def _print_ratings(ratings: Ratings, as_json: bool) -> None:
    scores = {system: ratings.scores(system) for system in ratings.key.systems}
    raters, agreement = ratings.counts(), ratings.agreement()
    if as_json:
        agreed = {name: own._asdict() for name, own in agreement.items()}
        terminal.print_json({"systems": with_differences(scores), "raters": raters, "agreement": agreed})
        return
    terminal.print_table(["rater", "marks", "blanks"], [list(rater.values()) for rater in raters])
    for system in scores:
        figures.print_system(system, scores)
    rows = [
        [name, shared, *("-" if value is None else f"{value:.3f}" for value in values)]
        for name, (shared, *values) in agreement.items()
    ]
    terminal.say("")
    terminal.print_table(["agreement", "shared rows", "Krippendorff's alpha", "Fleiss' kappa"], rows)
