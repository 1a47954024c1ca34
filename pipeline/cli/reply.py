from typing import Annotated, Any

import pyarrow as pa
import typer

from caifeng import CaifengError
from caifeng.filters.clean import Clean
from caifeng.filters.toxicity import Toxicity
from caifeng.models.decoding import Decoding
from caifeng.models.dialogue_model import DialogueModel
from caifeng.models.folder import ModelFolder
from caifeng.models.vocabulary import MAX_CHARS, Direction
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import JsonOption, ModelOption, from_flags, with_flags


@with_flags(Decoding)
def reply(
    text: Annotated[str, typer.Argument(help="The context to answer.")],
    model: ModelOption = None,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Print the forward model's likeliest harmless reply. With --json, all of them."""
    [context] = Clean().apply(pa.array([text.encode(errors="replace").decode()])).texts.to_pylist()
    if not 0 < len(context) <= MAX_CHARS:
        raise CaifengError(
            f"the context has {len(context)} characters once cleaned; it needs 1 to {MAX_CHARS}."
        )
    how = from_flags(Decoding, flags)
    [written] = DialogueModel(ModelFolder.open(model)).write(Direction.FORWARD, [context], how)
    texts = pa.array([one.text for one in written])
    replies = texts.filter(Toxicity().judge(texts).kept).to_pylist()
    if not replies:
        raise CaifengError("every reply was toxic. Try another --seed, or more --candidates.")
    if as_json:
        terminal.print_json({"context": context, "replies": replies})
    else:
        terminal.say(replies[0])
