"""A model folder, the system that replies with it, and that system's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from caifeng import CaifengError
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import SAMPLING, Decoding
from caifeng.models.systems import find_system, unread_settings
from caifeng.models.systems.system import RerankOptions, Responder, System
from caifeng.pipeline.dialogue.flags import Flags, flagged, overridden


@dataclass(frozen=True)
class SystemUnderTest:
    folder: ModelFolder
    system: System
    decoding: Decoding
    rerank: RerankOptions = field(default_factory=RerankOptions)

    def open(self) -> Responder:
        return self.system.open(self.folder, self.decoding, self.rerank)

    def unread_settings(self) -> set[str]:
        unread = unread_settings([self.system])
        if not self.system.decodes:
            return unread | (vars(self.decoding).keys() - {"candidates"})
        return unread | SAMPLING if self.decoding.method == "beam" else unread


def open_systems(paths: Sequence[Path | None], names: Sequence[str], flags: Flags) -> list[SystemUnderTest]:
    """Each model as each named system, or else as its own. A flag that none of them reads is refused."""
    opened = []
    for folder in map(ModelFolder.open, paths):
        for system in map(find_system, names or [folder.system]):
            system.check(folder)
            decoding, rerank = overridden(system.decoding, flags), overridden(RerankOptions(), flags)
            opened.append(SystemUnderTest(folder, system, decoding, rerank))
    if idle := flagged(set(flags).intersection(*(one.unread_settings() for one in opened)), flags):
        chosen = ", ".join(dict.fromkeys(one.system.name for one in opened)) or "a file of replies"
        raise CaifengError(
            f"{idle} would do nothing for {chosen}. Leave it out, or change --system or --method."
        )
    return opened
