import math
from pathlib import Path
from typing import Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.models.folder import Shape
from caifeng.models.framing import Framing
from caifeng.models.systems import SYSTEMS
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import (
    BlendOption,
    CorpusOption,
    EncodingOption,
    GivenOption,
    JsonOption,
    PairFormatOption,
    SentencesOption,
    with_flags,
)
from caifeng.pipeline.dialogue import training

PairsArgument = Annotated[list[Path], typer.Argument(help="Files of real dialogue pairs.")]


@with_flags(Recipe, Shape, Framing, Rounds)
def train(
    pairs: PairsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to make.")],
    system: Annotated[
        str | None,
        typer.Option(help=f"One of {', '.join(SYSTEMS)}. By default transformer, or that of --start."),
    ] = None,
    sentences: SentencesOption = None,
    project: CorpusOption = None,
    given: GivenOption = None,
    blend: BlendOption = None,
    format: PairFormatOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Clean and detoxify the pairs, then train a system on them. Repeat it to go on after a stop."""
    files = training_files(pairs, blend, sentences, project, given, format, encoding)
    model = training.train(files, output, system, flags, terminal.Bars())
    if as_json:
        terminal.print_json({"model": model.name, "system": model.system, **model.history[-1]})
    else:
        terminal.say(f"Wrote {output}")


def training_files(
    pairs: list[Path],
    blend: str | None,
    sentences: list[Path] | None,
    project: Path | None,
    given: list[Path] | None,
    format: str | None,
    encoding: str | None,
) -> training.TrainingFiles:
    return training.TrainingFiles(
        pairs=pairs,
        blend=() if blend is None else _weights(blend, len(pairs)),
        sentences=sentences or (),
        project=project,
        given=given or (),
        format=format,
        encoding=encoding,
    )


def _weights(blend: str, count: int) -> list[float]:
    try:
        weights = [float(word) for word in blend.replace("，", ",").split(",")]
    except ValueError:
        weights = []
    if len(weights) != count or not all(0 < weight < math.inf for weight in weights):
        raise CaifengError(f"--blend needs {count} numbers above 0, one for each file, with commas between.")
    return weights
