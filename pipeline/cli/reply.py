from typing import Annotated, Any

import typer

from caifeng.models.inference.decoding import Decoding
from caifeng.models.systems.system import RerankOptions
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import JsonOption, ModelOption, SystemOption, with_flags
from caifeng.pipeline.dialogue import replying


@with_flags(Decoding, RerankOptions)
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
    answer = replying.reply(
        text, model=model, system=system, earlier=earlier or (), persona=persona, emotion=emotion, **flags
    )
    if as_json:
        terminal.print_json({"context": answer.context, "replies": answer.replies})
    else:
        terminal.say(answer.text)
