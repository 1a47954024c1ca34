"""Models as the systems that they are to reply as, with the decoding flags."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caifeng import CaifengError
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import SAMPLING, Decoding
from caifeng.models.systems import find_system, unread_settings
from caifeng.models.systems.system import Choosing
from caifeng.pipeline.cli.options import flagged, from_flags
from caifeng.pipeline.dialogue.test_set import Entrant


def open_entrants(paths: Sequence[Path | None], names: Sequence[str], flags: dict[str, Any]) -> list[Entrant]:
    """Each model as each named system, or else as its own. A flag that none of them reads is refused."""
    entrants = []
    for folder in map(ModelFolder.open, paths):
        for system in map(find_system, names or [folder.system]):
            system.check(folder)
            how = from_flags(Decoding, flags, system.decoding)
            entrants.append(Entrant(folder, system, how, from_flags(Choosing, flags)))
    if idle := flagged(set(flags).intersection(*map(_unread, entrants)), flags):
        chosen = ", ".join(dict.fromkeys(one.system.name for one in entrants)) or "a file of replies"
        raise CaifengError(
            f"{idle} would do nothing for {chosen}. Leave it out, or change --system or --method."
        )
    return entrants


def _unread(entrant: Entrant) -> set[str]:
    unread = unread_settings([entrant.system])
    if entrant.system.scorer:  # a retriever writes nothing
        return unread | vars(entrant.how).keys() - {"candidates"}
    return unread | SAMPLING if entrant.how.method == "beam" else unread
