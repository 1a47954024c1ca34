"""Maximum mutual information (Li et al. 2016): the backward model reranks the forward model's beams."""

from collections.abc import Sequence
from dataclasses import replace

from caifeng.models.folder import ModelFolder
from caifeng.models.framing import last_turn
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.systems.system import RerankOptions, Responder, System
from caifeng.models.vocabulary import Direction


def open_mmi(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    model, weight = DialogueModel.quick(folder), rerank.mmi_weight

    def reply(sources: Sequence[str]) -> list[list[str]]:
        written = model.write(Direction.FORWARD, sources, decoding)
        contexts = [last_turn(source) for source, some in zip(sources, written, strict=True) for _ in some]
        backward = iter(
            model.score(Direction.BACKWARD, [one.text for some in written for one in some], contexts)
        )
        scores = [
            {one.text: (1 - weight) * one.log_probability + weight * next(backward) for one in some}
            for some in written
        ]
        return [sorted(some, key=some.__getitem__, reverse=True) for some in scores]

    return reply


MMI = System(
    name="mmi", open=open_mmi, decoding=replace(BEAM, candidates=10), backward=True, settings=("mmi_weight",)
)
