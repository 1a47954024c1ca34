from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from caifeng import CaifengError
from caifeng.models.batches import Pairs
from caifeng.models.decoding import Decoding
from caifeng.models.dialogue_model import DialogueModel
from caifeng.models.discriminator import TooFewPairs
from caifeng.models.folder import ModelFolder
from caifeng.models.likelihood import CHOICES, Fit, of_standard_length
from caifeng.models.metrics import Evaluator
from caifeng.models.vocabulary import Direction
from caifeng.pipeline import rating_sheet
from caifeng.pipeline.cli import figures, terminal
from caifeng.pipeline.cli.options import (
    EncodingOption,
    JsonOption,
    PairFormatOption,
    from_flags,
    given,
    with_flags,
)
from caifeng.pipeline.ratings import Ratings
from caifeng.pipeline.readers import ReadOptions, read_pairs
from caifeng.pipeline.replies import read_replies, write_replies
from caifeng.pipeline.workers import in_order

Paths = list[Path] | None


class Trial(NamedTuple):
    """Some pairs, and by name the systems that answer them: models, or replies that are already written."""

    pairs: Pairs
    systems: dict[str, ModelFolder | list[str]]
    how: Decoding

    @property
    def models(self) -> dict[str, ModelFolder]:
        return {name: system for name, system in self.systems.items() if isinstance(system, ModelFolder)}

    def sample(self, size: int | None) -> "Trial":
        """The same pairs whatever the systems and their seed."""
        rows = np.sort(np.random.default_rng(0).permutation(len(self.pairs.contexts))[:size])
        systems = {
            name: [system[row] for row in rows] if isinstance(system, list) else system
            for name, system in self.systems.items()
        }
        return Trial(Pairs(*([side[row] for row in rows] for side in self.pairs)), systems, self.how)

    def replies(self) -> dict[str, list[str]]:
        return {
            name: system
            if isinstance(system, list)
            else write_replies(DialogueModel(system), self.pairs.contexts, self.how, terminal.Bars())
            for name, system in self.systems.items()
        }


@with_flags(Decoding)
def evaluate(
    files: Annotated[
        list[Path],
        typer.Argument(help="Real pairs that no system was trained on; with --key, filled sheets."),
    ],
    model: Annotated[
        Paths, typer.Option(help="A model's folder, or `bundled`, the default system. Repeat it for more.")
    ] = None,
    replies: Annotated[
        Paths, typer.Option(help="A file with a reply to each pair. Repeat it for more.")
    ] = None,
    references: Annotated[bool, typer.Option(help="Add the real responses as a system.")] = False,
    items: Annotated[
        int | None,
        typer.Option(min=1, help=f"Use this many pairs; else all, or {rating_sheet.ITEMS} for a sheet."),
    ] = None,
    adver_pairs: Annotated[
        Paths, typer.Option(help="Real pairs to train Adver's discriminator on; else it is cross-fitted.")
    ] = None,
    likelihood: Annotated[bool, typer.Option(help="Give perplexity and R@1/10, the slow figures.")] = True,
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
    if key:
        if (
            model
            or replies
            or references
            or items
            or adver_pairs
            or sheet
            or format
            or given(Decoding, flags)
        ):
            raise CaifengError("--key scores filled sheets. Give it only with --encoding and --json.")
        _score_sheets(files, key, encoding, as_json)
        return
    if sheet:
        rating_sheet.check_new(sheet)
    pairs = _pairs(files, format, encoding)
    trial = Trial(pairs, _systems(pairs, model or [], replies or [], encoding), from_flags(Decoding, flags))
    if references:
        trial.systems["references"] = list(pairs.responses)
    if sheet:
        _write_sheet(trial.sample(items or rating_sheet.ITEMS), sheet, as_json)
    else:
        trial = trial.sample(items)
        _measure(trial, _evaluator(trial.pairs, adver_pairs, format, encoding), likelihood, as_json)


def _pairs(files: list[Path], format: str | None, encoding: str | None) -> Pairs:
    return Pairs(*read_pairs(files, format, encoding).to_pydict().values())


def _systems(
    pairs: Pairs, models: list[Path], files: list[Path], encoding: str | None
) -> dict[str, ModelFolder | list[str]]:
    paths = models or ([] if files else [Path("bundled")])
    folders = [ModelFolder.open(None if path == Path("bundled") else path) for path in paths]
    systems: dict[str, ModelFolder | list[str]] = {folder.name: folder for folder in folders}
    systems |= {str(path): read_replies(path, pairs.contexts, encoding) for path in files}
    if len(systems) < len(paths) + len(files):
        raise CaifengError("a system is named twice. Give each --model and --replies once.")
    return systems


def _evaluator(pairs: Pairs, training: Paths, format: str | None, encoding: str | None) -> Evaluator:
    try:
        with terminal.Bars().task("training the discriminator", None):
            return Evaluator(*pairs, _pairs(training, format, encoding) if training else None)
    except TooFewPairs as error:
        raise CaifengError(f"{', '.join(map(str, training or []))}: {error} Name more pairs.") from None


def _fits(folder: ModelFolder, pairs: Pairs) -> dict[str, Fit]:
    model = DialogueModel(folder)
    with terminal.Bars().task("scoring", None):
        fits = in_order(lambda direction: Fit.of(model, direction, pairs), Direction)
        return {direction.name.lower(): fit for direction, fit in zip(Direction, fits, strict=True)}


def _measure(trial: Trial, evaluator: Evaluator, likelihood: bool, as_json: bool) -> None:
    check = evaluator.discriminator.check if evaluator.discriminator else None
    if not check:
        terminal.note("No Adver: too few pairs to train its discriminator. Name some with --adver-pairs.")
    standard = of_standard_length(trial.pairs)
    if likelihood and trial.models and len(standard.contexts) < CHOICES:
        terminal.note(f"No perplexity or R@1/10: they need {CHOICES} pairs of the standard length.")
        likelihood = False
    scores = {name: evaluator.score(replies) for name, replies in trial.replies().items()}
    fits = {name: _fits(folder, standard) for name, folder in trial.models.items() if likelihood}
    decoding = ",".join(f"{name}={value}" for name, value in asdict(trial.how).items())
    signature = evaluator.signature + f"|decoding:({decoding})" * bool(trial.models)
    if as_json:
        first, *others = (
            system | {way: fit._asdict() for way, fit in fits.get(system["name"], {}).items()}
            for system in figures.as_json(scores)
        )
        sizes = {"pairs": len(trial.pairs.contexts), "standard_pairs": len(standard.contexts)}
        about = {"discriminator": check and check._asdict(), "signature": signature}
        terminal.print_json(first | {"others": others} | sizes | about)
        return
    terminal.say(f"{len(trial.pairs.contexts):,} pairs, {len(standard.contexts):,} of the standard length")
    for name in scores:
        figures.print_system(name, scores)
        if name in fits:
            rows = [(way, f"{fit.perplexity:.1f}", f"{fit.recall:.3f}") for way, fit in fits[name].items()]
            terminal.say("")
            terminal.print_table(["direction", "perplexity", "R@1/10"], rows)
    terminal.say("")
    if check:
        terminal.say(
            f"Adver's discriminator has a held-out accuracy of {check.accuracy:.3f}: "
            f"it accepts {check.real:.3f} of real pairs and {check.mismatched:.3f} of mismatched ones."
        )
    terminal.say(f"signature: {signature}")


def _write_sheet(trial: Trial, sheet: Path, as_json: bool) -> None:
    key = rating_sheet.write_sheet(sheet, trial.pairs.contexts, trial.replies())
    items, rows, key_file = len(trial.pairs.contexts), len(key.rows), rating_sheet.key_path(sheet)
    if as_json:
        terminal.print_json(
            {"sheet": sheet, "key": key_file, "items": items, "rows": rows, "systems": key.systems}
        )
    else:
        terminal.say(f"Wrote {sheet}: {rows:,} replies to {items:,} contexts. Give each rater a copy.")
        terminal.say(f"Keep {key_file} from them, and score their sheets with --key.")


def _score_sheets(files: list[Path], key: Path, encoding: str | None, as_json: bool) -> None:
    encoding = from_flags(ReadOptions, asdict(ReadOptions()) | {"encoding": encoding}).encoding
    ratings = Ratings.read(files, key, encoding)
    scores = {system: ratings.scores(system) for system in ratings.key.systems}
    raters = [
        {"name": name, "marks": int(np.count_nonzero(marks)), "blanks": int((marks == 0).sum())}
        for name, marks in zip(ratings.raters, ratings.marks, strict=True)
    ]
    agreement = ratings.agreement()
    if as_json:
        agreed = {name: own._asdict() for name, own in agreement.items()}
        terminal.print_json({"systems": figures.as_json(scores), "raters": raters, "agreement": agreed})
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
