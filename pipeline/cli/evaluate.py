from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from caifeng import CaifengError
from caifeng.models.batches import Pairs
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.metrics.bootstrap import Figure
from caifeng.models.metrics.discriminator import TooFewPairs
from caifeng.models.metrics.evaluator import Evaluator
from caifeng.models.metrics.likelihood import CHOICES, Fit, of_standard_length
from caifeng.models.systems.system import Choosing
from caifeng.models.vocabulary import Direction
from caifeng.pipeline.cli import figures, terminal
from caifeng.pipeline.cli.entrants import open_entrants
from caifeng.pipeline.cli.options import (
    EncodingOption,
    JsonOption,
    PairFormatOption,
    flagged,
    from_flags,
    split_names,
    with_flags,
)
from caifeng.pipeline.dialogue import rating_sheet
from caifeng.pipeline.dialogue.ratings import Ratings
from caifeng.pipeline.dialogue.replies import read_replies
from caifeng.pipeline.dialogue.test_set import Entrant, Exam
from caifeng.pipeline.readers import ReadOptions, read_pairs
from caifeng.pipeline.threads import in_order

Paths = list[Path] | None
TFIDF = "TF-IDF"


class Trial(NamedTuple):
    """Some pairs, and by name the systems that answer them: models, or replies that are already written."""

    exam: Exam
    systems: dict[str, Entrant | list[str]]  # a list has a reply to each of all the pairs

    @property
    def models(self) -> dict[str, Entrant]:
        return {name: system for name, system in self.systems.items() if isinstance(system, Entrant)}

    def replies(self) -> dict[str, list[str]]:
        return {
            name: [system[row] for row in self.exam.rows]
            if isinstance(system, list)
            else self.exam.replies(system, terminal.Bars())
            for name, system in self.systems.items()
        }


@with_flags(Decoding, Choosing)
def evaluate(
    files: Annotated[
        list[Path],
        typer.Argument(help="Real pairs that no system was trained on; with --key, filled sheets."),
    ],
    model: Annotated[
        Paths, typer.Option(help="A model's folder, or `bundled`, the default system. Repeat it for more.")
    ] = None,
    system: Annotated[
        list[str] | None,
        typer.Option(help="Each model replies as this system, such as mmi. Repeat it for more."),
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
    measuring = adver_pairs or not likelihood
    if key:
        if any([model, system, replies, references, items, measuring, sheet, format, flagged(flags, flags)]):
            raise CaifengError("--key scores filled sheets. Give it only with --encoding and --json.")
        _score_sheets(files, key, encoding, as_json)
        return
    if sheet:
        if measuring:
            raise CaifengError("--sheet measures nothing. Leave out --adver-pairs and --no-likelihood.")
        rating_sheet.check_new(sheet)
    entrants = _entrants(
        model or ([] if replies and not system else [Path("bundled")]), split_names(system), flags
    )
    exam = Exam.read(files, items or (rating_sheet.ITEMS if sheet else None), format, encoding)
    trial = Trial(exam, _systems(exam.whole, entrants, replies or [], encoding))
    if references:
        trial.systems["references"] = list(exam.whole.responses)
    if sheet:
        _write_sheet(trial, sheet, as_json)
    else:
        _measure(trial, _evaluator(exam.pairs, adver_pairs, format, encoding), likelihood, as_json)


def _pairs(files: list[Path], format: str | None, encoding: str | None) -> Pairs:
    return Pairs(*read_pairs(files, format, encoding).to_pydict().values())


def _entrants(paths: list[Path], names: list[str], flags: dict[str, Any]) -> list[tuple[str, Entrant]]:
    return [
        (f"{one.folder.name} as {one.system.name}" if names else one.folder.name, one)
        for one in open_entrants(paths, names, flags)
    ]


def _systems(
    pairs: Pairs, entrants: list[tuple[str, Entrant]], files: list[Path], encoding: str | None
) -> dict[str, Entrant | list[str]]:
    systems: dict[str, Entrant | list[str]] = dict(entrants)
    systems |= {str(path): read_replies(path, pairs.contexts, encoding) for path in files}
    if len(systems) < len(entrants) + len(files):
        raise CaifengError("a system is named twice. Give each --model, --system and --replies once.")
    return systems


def _evaluator(pairs: Pairs, training: Paths, format: str | None, encoding: str | None) -> Evaluator:
    try:
        with terminal.Bars().task("training the discriminator", None):
            return Evaluator(*pairs, _pairs(training, format, encoding) if training else None)
    except TooFewPairs as error:
        raise CaifengError(f"{', '.join(map(str, training or []))}: {error} Name more pairs.") from None


def _fits(folder: ModelFolder, exam: Exam) -> dict[str, Fit]:
    model = DialogueModel(folder)
    pairs = {
        Direction.FORWARD: exam.standard(folder.framing),
        Direction.BACKWARD: of_standard_length(exam.pairs),
    }
    with terminal.Bars().task("scoring", None):
        fits = in_order(lambda direction: Fit.of(model, direction, pairs[direction]), Direction)
        return {direction.name.lower(): fit for direction, fit in zip(Direction, fits, strict=True)}


def _recalls(trial: Trial) -> dict[str, dict[str, Figure]]:
    """Of each retriever, after those of TF-IDF."""
    found = {
        name: trial.exam.recalls(one, terminal.Bars())
        for name, one in trial.models.items()
        if one.system.scorer
    }
    return {TFIDF: trial.exam.tfidf_recalls()} | found if found else {}


def _signature(trial: Trial, evaluator: Evaluator) -> str:
    settings = (asdict(one.how) | asdict(one.choosing) for one in trial.models.values())
    decodings = dict.fromkeys(",".join(f"{name}={value}" for name, value in own.items()) for own in settings)
    return evaluator.signature + "".join(f"|decoding:({decoding})" for decoding in decodings)


def _likelihoods(trial: Trial, standard: Pairs) -> dict[str, dict[str, Fit]]:
    writers = {name: one.folder for name, one in trial.models.items() if not one.system.scorer}
    if writers and len(standard.contexts) < CHOICES:
        terminal.note(f"No perplexity or R@1/10: they need {CHOICES} pairs of the standard length.")
        return {}
    folders = {folder.path: folder for folder in writers.values()}  # systems may share one
    fits = {path: _fits(folder, trial.exam) for path, folder in folders.items()}
    return {name: fits[folder.path] for name, folder in writers.items()}


def _measure(trial: Trial, evaluator: Evaluator, likelihood: bool, as_json: bool) -> None:
    check = evaluator.discriminator.check if evaluator.discriminator else None
    if not check:
        terminal.note("No Adver: too few pairs to train its discriminator. Name some with --adver-pairs.")
    count, standard = len(trial.exam.rows), of_standard_length(trial.exam.pairs)
    scores = {name: evaluator.score(replies) for name, replies in trial.replies().items()}
    fits, recalls = (_likelihoods(trial, standard), _recalls(trial)) if likelihood else ({}, {})
    signature = _signature(trial, evaluator)
    if as_json:
        sizes = {"pairs": count, "standard_pairs": len(standard.contexts)}
        about = {"discriminator": check and check._asdict(), "signature": signature}
        terminal.print_json(_as_json(scores, fits, recalls) | sizes | about)
        return
    terminal.say(f"{count:,} pairs, {len(standard.contexts):,} of the standard length")
    for name in scores:
        figures.print_system(name, scores)
        if name in fits:
            rows = [(way, f"{fit.perplexity:.1f}", f"{fit.recall:.3f}") for way, fit in fits[name].items()]
            terminal.say("")
            terminal.print_table(["direction", "perplexity", "R@1/10"], rows)
    for name in recalls:
        figures.print_system(name, recalls)
    terminal.say("")
    if check:
        terminal.say(
            f"Adver's discriminator has a held-out accuracy of {check.accuracy:.3f}: "
            f"it accepts {check.real:.3f} of real pairs and {check.mismatched:.3f} of mismatched ones."
        )
    terminal.say(f"signature: {signature}")


def _as_json(
    scores: figures.Scores, fits: dict[str, dict[str, Fit]], recalls: figures.Scores
) -> dict[str, Any]:
    ranked = {name: {test: one.as_dict() for test, one in own.items()} for name, own in recalls.items()}
    systems = figures.as_json(scores)
    for system in systems:
        system |= {way: fit._asdict() for way, fit in fits.get(system["name"], {}).items()}
        system |= {"recalls": ranked[system["name"]]} if system["name"] in ranked else {}
    return systems[0] | {"others": systems[1:]} | ({"tfidf": ranked[TFIDF]} if ranked else {})


def _write_sheet(trial: Trial, sheet: Path, as_json: bool) -> None:
    key = rating_sheet.write_sheet(sheet, trial.exam.pairs.contexts, trial.replies())
    items, rows, key_file = len(trial.exam.pairs.contexts), len(key.rows), rating_sheet.key_path(sheet)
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
