"""The paper's own system: the Transformer after rounds of back-translation, replying as `standard` does."""

from caifeng.models.systems.system import one_network

BACK_TRANSLATION = one_network("back-translation", "transformer", sentences="needed", iterated=True)
