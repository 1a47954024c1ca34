"""The systems that back-translation is compared with. Writing contexts needs nothing in this folder."""

from collections.abc import Iterable

from caifeng import CaifengError
from caifeng.models.systems import (
    back_translation,
    beams,
    cvae,
    knowledge,
    mmi,
    multi_task,
    nrm,
    phrase_based,
    poly_encoder,
    predicted_length,
    retrieval,
    retrieve_refine,
    weighted,
)
from caifeng.models.systems.system import TRANSFORMER, System

SYSTEMS = {
    system.name: system
    for system in (
        TRANSFORMER,
        beams.STANDARD,
        back_translation.BACK_TRANSLATION,
        mmi.MMI,
        beams.DIVERSE,
        beams.NUCLEUS,
        beams.MINIMUM_LENGTH,
        predicted_length.PREDICTED_LENGTH,
        beams.BLOCKING,
        retrieval.RETRIEVAL,
        weighted.LANGUAGE_MODEL,
        weighted.WEIGHTED,
        multi_task.MULTI_TASK,
        cvae.CVAE,
        nrm.GLOBAL,
        nrm.LOCAL,
        nrm.HYBRID,
        phrase_based.PHRASE_BASED,
        poly_encoder.BI_ENCODER,
        poly_encoder.POLY_ENCODER,
        retrieve_refine.RETRIEVE_REFINE,
        knowledge.KNOWLEDGE,
    )
}


def find_system(name: str) -> System:
    if name not in SYSTEMS:
        raise CaifengError(f"{name!r} is not a system. Choose from {', '.join(SYSTEMS)}.")
    return SYSTEMS[name]


def unread_settings(systems: Iterable[System]) -> set[str]:
    """The settings that some system reads, but none of these."""
    read = {name for system in systems for name in system.settings}
    return {name for system in SYSTEMS.values() for name in system.settings} - read
