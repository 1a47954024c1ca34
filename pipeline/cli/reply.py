from typing import Annotated, Any

import pyarrow as pa
import typer

from caifeng import CaifengError
from caifeng.filters.clean import Clean
from caifeng.filters.toxicity import Toxicity
from caifeng.models.inference.decoding import Decoding
from caifeng.models.systems.system import Choosing
from caifeng.models.vocabulary import MAX_CHARS
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.entrants import open_entrants
from caifeng.pipeline.cli.options import JsonOption, ModelOption, SystemOption, with_flags


@with_flags(Decoding, Choosing)
def reply(
    text: Annotated[str, typer.Argument(help="The context to answer.")],
    model: ModelOption = None,
    system: SystemOption = None,
    earlier: Annotated[
        list[str] | None, typer.Option(help="A turn before the context. Repeat it for more, oldest first.")
    ] = None,
    persona: Annotated[str, typer.Option(help="Who replies, such as 女青年外向.")] = "",
    emotion: Annotated[str, typer.Option(help="How they feel, such as 开心.")] = "",
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Print the best harmless reply. With --json, all of them. Each system has its own decoding defaults."""
    typed = [turn.encode(errors="replace").decode() for turn in [*(earlier or []), text]]
    *turns, context = Clean().apply(pa.array(typed)).texts.to_pylist()
    if not 0 < len(context) <= MAX_CHARS:
        raise CaifengError(
            f"the context has {len(context)} characters once cleaned; it needs 1 to {MAX_CHARS}."
        )
    [entrant] = open_entrants([model], [system] if system else [], flags)
    folder = entrant.folder
    if turns and folder.framing.turns == 1:
        raise CaifengError(f"{folder.path} reads one turn only. Train a model with --turns.")
    if (persona or emotion) and not folder.framing.prefixes:
        raise CaifengError(f"{folder.path} knows no persona or emotion. Train a model with --prefixes.")
    source = folder.framing.source([*filter(None, turns), context], persona, emotion)
    texts = pa.array(entrant.open()([source.encode(errors="replace").decode()])[0])
    replies = texts.filter(Toxicity().judge(texts).kept).to_pylist()
    if not replies:
        raise CaifengError("every reply was toxic. Try another --seed, or more --candidates.")
    if as_json:
        terminal.print_json({"context": context, "replies": replies})
    else:
        terminal.say(replies[0])
