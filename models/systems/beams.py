"""Systems that are only settings of the decoder."""

from dataclasses import replace

from caifeng.models.inference.decoding import BEAM
from caifeng.models.systems.system import System

STANDARD = System(name="standard")
DIVERSE = System(name="diverse", decoding=replace(BEAM, diversity=1.0))
NUCLEUS = System(
    name="nucleus",
    decoding=replace(BEAM, method="sample", candidates=1, top_k=1000, top_p=0.9, temperature=1),
)
MINIMUM_LENGTH = System(name="minimum-length", decoding=replace(BEAM, min_chars=20, max_chars=40))
BLOCKING = System(name="blocking", decoding=replace(BEAM, no_copy=3))
