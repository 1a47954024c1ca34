"""The paper's own system: the Transformer after rounds of back-translation, replying as `standard` does."""

from caifeng.models.systems.system import plain

BACK_TRANSLATION = plain("back-translation", "transformer", sentences="needed", iterated=True)
